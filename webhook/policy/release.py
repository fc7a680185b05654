"""A policy's `release`: which objects share their Jobs."""

from collections.abc import Iterable, Mapping

from webhook.api.policy import Release
from webhook.api.run import Phase, ReleaseRef
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Variables
from webhook.checks.location import Location
from webhook.checks.redaction import redact
from webhook.languages.cel import Template
from webhook.languages.errors import EvaluationError, UnreadError
from webhook.meta.objects import GroupKind, may_be_custom

MAX_LENGTH = 253

_WITH_POD_TEMPLATE = {
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    *(("batch", kind) for kind in ("Job", "CronJob")),
    *(("", kind) for kind in ("Pod", "ReplicationController")),
}


class ReleaseTemplate:
    def __init__(self, release: Release, location: Location) -> None:
        # Every member must find the same run, whenever it asks.
        scope = location.scope.excluding("now", "release")
        self._name = location.at("name").compile(Template, release.name, scope)
        self._version = location.at("version").compile(Template, release.version, scope) if release.version else None

    def fill(self, variables: Variables, phase: Phase) -> ReleaseRef:
        """Only a deploy's run depends on the version, so elsewhere a member may lack it. Raises EvaluationError."""
        name = _fill("name", self._name, variables)
        try:
            return ReleaseRef(name=name, version=_fill("version", self._version, variables))
        except EvaluationError as error:
            if phase is Phase.PRE_DEPLOY or isinstance(error, UnreadError):
                raise
            return ReleaseRef(name=name)


def check_release(
    release: Release, kinds: Iterable[GroupKind], checks: Mapping[Phase, list[CompiledCheck]], location: Location
) -> None:
    if checks[Phase.PRE_DEPLOY] and not release.version:
        location.at("version").report(
            "is required with preDeployChecks, so that one pass cannot admit every later deploy"
        )
    # Any member may be the first to ask. Whether a custom kind has a Pod template shows only then.
    lacking = sorted(kind for group, kind in set(kinds) - _WITH_POD_TEMPLATE if _is_built_in(group))
    for check in (*checks[Phase.PRE_DEPLOY], *checks[Phase.PRE_DELETE]):
        if lacking and check.needs_pod_template:
            location.report(
                f"check {check.name} uses fromTarget, but a member may be a {lacking[0]}, with no Pod template"
            )


def _is_built_in(group: str) -> bool:
    return not may_be_custom(group) or group.endswith(".k8s.io")


def _fill(field: str, template: Template | None, variables: Variables) -> str:
    try:
        text = template.fill(redact(variables), allow_empty=False) if template else ""
    except EvaluationError as error:
        raise error.within(f"release.{field}") from None
    if len(text) > MAX_LENGTH:
        raise EvaluationError(f"release.{field} is longer than {MAX_LENGTH} characters")
    return text
