"""What the checks that create something have in common: how it is written, named, placed and marked as a run's."""

import re
import secrets
from datetime import timedelta

from webhook.api import names
from webhook.api.base import DNS_LABEL
from webhook.api.run import GateRun
from webhook.checks.context import Variables
from webhook.checks.location import Location, Path
from webhook.checks.shape import object_name
from webhook.languages.cel import EnvTemplate, Template, TreeCompileError, has_template
from webhook.languages.errors import EvaluationError
from webhook.meta import labels
from webhook.meta.objects import Json, own_namespace

STOP_WITHIN = timedelta(minutes=2)
"""What is being deleted may never go, as a Pod on a lost node does not. It must not keep its place in the queue."""

# Text from a target must never become a command or an identity.
_COMMAND_FIELDS = frozenset({"command", "args"})
_IDENTITY_FIELDS = frozenset({"secretRef", "serviceAccountName", "serviceAccount"})
_OWN_NAMESPACE = {("target", "metadata", "namespace"), ("target", "metadata", "name")}


class MissingRightError(EvaluationError):
    """A check may not do something. If a rule would mend that, the message has it."""


class NamespaceTemplate:
    """Where something is created or kept. A target may choose no namespace but its own."""

    def __init__(self, text: str, field: str, location: Location) -> None:
        self._field = field
        self._template = template = location.compile(Template, text, location.scope)
        self.reads = template.reads if template else frozenset()
        if not self.reads <= _OWN_NAMESPACE:
            location.report("must be a literal, or the target's own: $[[ target.metadata.namespace ]]")
        if text and not has_template(text) and not re.fullmatch(DNS_LABEL, text):
            location.report("must be a namespace's name")
        self.literal = "" if has_template(text) else text

    def fill(self, variables: Variables) -> str:
        """Empty if none is written. Raises EvaluationError."""
        if self._template is None:
            return ""
        namespace = self._template.fill(variables, allow_empty=False)
        if not self._template.is_literal and namespace != own_namespace(variables["target"]):
            raise EvaluationError(f"{self._field} must be a literal, or the target's own namespace")
        return namespace


class NameTemplate:
    """The name of an object to read."""

    def __init__(self, text: str, location: Location) -> None:
        self._template = template = location.compile(Template, text, location.scope)
        self.reads = template.reads if template else frozenset()
        if not has_template(text):
            location.compile(object_name, text)

    def fill(self, variables: Variables) -> str:
        """Empty if none is written. Raises EvaluationError."""
        assert self._template, "a policy with problems is never run"
        try:
            return object_name(self._template.fill(variables, allow_empty=False))
        except ValueError as error:
            raise EvaluationError(str(error)) from None


def template_kind(path: Path) -> type[Template] | None:
    """The class of template for a string in a manifest, or None if it takes none. Raises TreeCompileError."""
    if _COMMAND_FIELDS.intersection(path):
        raise TreeCompileError("$[[ ]] is not allowed in this field; pass the value through env", path=path)
    if _IDENTITY_FIELDS.intersection(path):
        return None
    return EnvTemplate if path[-1] == "value" and path[-3:-2] == ("env",) else Template


def check_labels(entries: dict[str, str], location: Location) -> None:
    for key, value in entries.items():
        location.at(key).compile(labels.equal, key, "" if has_template(value) else value)


def check_annotations(entries: dict[str, str], location: Location) -> None:
    for key in entries:  # Kubernetes checks an annotation's key as a label's, in lower case
        location.at(key).compile(labels.equal, key.lower(), "")


def new_name(stem: str) -> str:
    """Unguessable, because knowing it in advance is what tells Holdfast's own object from a tenant's."""
    stem = re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:40].rstrip("-") or "check"
    return f"{stem}-{''.join(secrets.choice('bcdfghjklmnpqrstvwxz2456789') for _ in range(8))}"


def is_reserved(label: str) -> bool:
    return label.startswith(f"{names.GROUP}/")


def labels_for(run: GateRun) -> dict[str, str]:
    return {names.RUN_LABEL: run.name, **run.policy.labels}


def owner_reference(run: GateRun) -> Json:
    return {"apiVersion": run.api_version, "kind": run.kind, "name": run.name, "uid": run.metadata.uid}
