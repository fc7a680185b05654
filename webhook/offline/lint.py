"""What is wrong or risky in policies, templates and waivers, by file, line and field."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from webhook.api.schema import schema_of
from webhook.api.waiver import GateWaiver
from webhook.checks.location import FieldError
from webhook.meta import documents
from webhook.meta.documents import Document, DocumentError
from webhook.meta.objects import Json, dig, name_of, namespace_of
from webhook.offline.files import GATE, POLICY, TEMPLATE, WAIVER, InputError, distinct_files, misspelling, own_kind
from webhook.offline.kinds import BUILT_IN, nearest_built_in
from webhook.policy.advice import advise
from webhook.policy.compiled import Policy
from webhook.policy.template_problems import examine_template
from webhook.policy.templates import FindTemplate
from webhook.policy.validation import validation_problems

Severity = Literal["error", "warning"]

LINTED = (POLICY, GATE, TEMPLATE, WAIVER)

_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


@dataclass(frozen=True, slots=True)
class Diagnostic:
    severity: Severity
    file: str
    line: int | None
    field: str
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        message = f"warning: {self.message}" if self.severity == "warning" else self.message
        return ": ".join(filter(None, (place, self.field, message)))


@dataclass
class LintResult:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    checked: int = 0
    unreadable: bool = False

    def count(self, severity: Severity) -> int:
        return sum(diagnostic.severity == severity for diagnostic in self.diagnostics)


def lint_files(paths: Sequence[Path]) -> LintResult:
    """Carries on past a file that cannot be read, so that one run shows everything."""
    found, unreadable = [], []
    for file in distinct_files(paths):
        try:
            found += documents.read(file)
        except DocumentError as error:
            unreadable.append(Diagnostic("error", error.source, error.line, "", error.cause))
    result = lint(found)
    if not result.checked and not unreadable:
        raise InputError(f"found no GatePolicy, Gate, GateTemplate or GateWaiver in {', '.join(map(str, paths))}")
    return LintResult([*unreadable, *result.diagnostics], result.checked, bool(unreadable))


def lint(found: Sequence[Document]) -> LintResult:
    result = LintResult()
    first: dict[tuple[str, str, str], Document] = {}
    templates = {name_of(document.value): document.value for document in found if own_kind(document.value) == TEMPLATE}
    for document in found:
        kind = own_kind(document.value)
        warnings: list[FieldError] = []
        if problem := misspelling(document):
            errors = [problem]
        elif kind and kind in LINTED:
            errors, warnings = _examine(document.value, templates.get)
            key = kind, namespace_of(document.value) if kind == GATE else "", name_of(document.value)
            errors += _naming(document, first.setdefault(key, document))
        else:
            continue
        result.checked += 1
        diagnostics = [_diagnostic("error", document, error) for error in errors]
        diagnostics += (_diagnostic("warning", document, warning) for warning in warnings)
        result.diagnostics += sorted(diagnostics, key=lambda diagnostic: diagnostic.line or 0)
    return result


def _diagnostic(severity: Severity, document: Document, problem: FieldError) -> Diagnostic:
    line = document.line_of(problem.path, problem.line)
    return Diagnostic(severity, document.source, line, problem.field, problem.message)


def _examine(obj: Json, find_template: FindTemplate) -> tuple[list[FieldError], list[FieldError]]:
    """Its errors and its warnings."""
    if obj["kind"] == WAIVER:
        return _waiver(obj), []
    if obj["kind"] == TEMPLATE:
        examined = examine_template(obj)
        return examined.problems, examined.warnings
    policy = Policy(obj, find_template=find_template)
    unseen = (
        FieldError(missing.path, f"{missing.message} in these files, so this check is not linted")
        for missing in policy.missing_templates
    )
    return [*policy.errors, *_cluster_scoped_kinds(policy)], [*unseen, *advise(policy), *_unlikely_kinds(policy)]


def _cluster_scoped_kinds(policy: Policy) -> Iterator[FieldError]:
    for index, resource in enumerate(policy.spec.match.resources if policy.ref.namespace else ()):
        kind = resource.group, resource.kind
        if kind in policy.scope.kinds and kind in BUILT_IN and not BUILT_IN[kind].namespaced:
            text = f"{resource.kind} is cluster-scoped, and a Gate matches only namespaced kinds"
            yield FieldError(("spec", "match", "resources", index), text)


def _unlikely_kinds(policy: Policy) -> Iterator[FieldError]:
    """A match on a kind that does not exist gates nothing."""
    for index, resource in enumerate(policy.spec.match.resources):
        if meant := nearest_built_in(resource.group, resource.kind):
            text = f'there is no such built-in kind; did you mean {{group: "{meant[0]}", kind: {meant[1]}}}?'
            yield FieldError(("spec", "match", "resources", index), text)


def _waiver(obj: Json) -> list[FieldError]:
    try:
        GateWaiver.model_validate(obj)
    except ValidationError as error:
        return validation_problems(error, schema_of(GateWaiver))
    return []


def _naming(document: Document, first: Document) -> Iterator[FieldError]:
    path = ("metadata", "name")
    if not isinstance(name := dig(document.value, *path), str):
        return
    if not _SUBDOMAIN.fullmatch(name):
        yield FieldError(
            path, "must be lower-case letters, digits, '-' and '.', and start and end with a letter or digit"
        )
    if first is not document:
        yield FieldError(path, f"{name} is already defined at {first.source}:{first.line_of(path)}; one would be lost")
