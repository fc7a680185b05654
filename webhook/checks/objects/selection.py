"""From a check's selecting fields to the Selection that they mean for one target."""

import re
from contextlib import suppress

from webhook.api.base import DNS_LABEL
from webhook.api.check import Check
from webhook.checks.context import Variables
from webhook.checks.location import Location
from webhook.checks.redaction import redact
from webhook.checks.shape import KIND_PATTERN, object_name
from webhook.kube.resources import RESULTS
from webhook.kube.selection import Selection
from webhook.languages.cel import Template
from webhook.languages.errors import EvaluationError
from webhook.meta.labels import Operator, Requirement, format_selector

_OPERATORS: dict[str, Operator] = {"Equal": "In", "Different": "NotIn", "Has": "Exists", "DoesNotHave": "DoesNotExist"}
_API_NAMES = {
    "group": (r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?", "an API group, such as apps; the version has its own field"),
    "version": (r"([a-z][a-z0-9]*)?", "an API version, such as v1; the group has its own field"),
    "kind": (KIND_PATTERN, "a kind, such as Deployment"),
}


def check_api_names(location: Location, **names: str) -> None:
    for field, name in names.items():
        pattern, meaning = _API_NAMES[field]
        if not re.fullmatch(pattern, name):
            location.at(field).report(f"must be {meaning}")


class SelectionTemplate:
    def __init__(self, check: Check, location: Location) -> None:
        self._check = check
        self._templates: dict[str, Template] = {}
        check_api_names(location, group=check.group, version=check.version, kind=check.kind)
        if (check.group, check.kind) == RESULTS.group_kind:
            location.at("kind").report("a GateResult is only a copy for people to read. Select GateRuns")
        if self._compile(check.namespace, location.at("namespace")):
            location.at("namespace").compile(_namespace, check.namespace)
        if self._compile(check.resource_name, location.at("resourceName")):
            location.at("resourceName").compile(object_name, check.resource_name)
        for index, entry in enumerate(check.label_filters):
            at = location.at("labelFilters", index)
            key = entry.key if self._compile(entry.key, at.at("key")) else "key"
            value = entry.value if self._compile(entry.value, at.at("value")) else "value"
            at.compile(_requirement, key, entry.operation, value)
        self.reads = frozenset(path for template in self._templates.values() for path in template.reads)
        self.literal: Selection | None = None
        """What `fill` gives, if that is always the same."""
        if not self._templates:
            with suppress(EvaluationError):  # it has been reported
                self.literal = self.fill({})

    def _compile(self, text: str, location: Location) -> bool:
        """Whether the text is a literal."""
        template = location.compile(Template, text, location.scope)
        if template and not template.is_literal:
            self._templates[text] = template
        return bool(template and template.is_literal)

    def is_literal(self, text: str) -> bool:
        return text not in self._templates

    def fill(self, variables: Variables) -> Selection:
        """An empty fill is an EvaluationError, because it would widen the selection."""
        if self.literal:
            return self.literal
        check, variables = self._check, redact(variables)

        def text(source: str) -> str:
            return source if self.is_literal(source) else self._templates[source].fill(variables, allow_empty=False)

        try:
            labels = tuple(
                _requirement(text(entry.key), entry.operation, text(entry.value)) for entry in check.label_filters
            )
            namespace, name = _namespace(text(check.namespace)), object_name(text(check.resource_name))
        except ValueError as error:
            raise EvaluationError(str(error)) from None
        return Selection(check.group, check.kind, check.version, namespace, name, labels)


def describe_selection(selection: Selection) -> str:
    parts = (
        selection.kind,
        selection.name and f"named {selection.name}",
        selection.namespace and f"in namespace {selection.namespace}",
        selection.labels and f"with labels {format_selector(selection.labels)}",
    )
    return " ".join(str(part) for part in parts if part)


def _requirement(key: str, operation: str, value: str) -> Requirement:
    operator = _OPERATORS[operation]
    return Requirement(key, operator, (value,) if operator in ("In", "NotIn") else ())


def _namespace(text: str) -> str:
    if text and not re.fullmatch(DNS_LABEL, text):
        raise ValueError(f"{text[:80]!r} is not a namespace's name")
    return text
