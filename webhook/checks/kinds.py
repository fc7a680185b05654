"""The kinds of check. Only this file and `runners.py` name them, and judging a request needs only this one."""

from dataclasses import replace

from webhook.api.check import Check
from webhook.api.run import GateRun, Phase
from webhook.checks.approval.check import ApprovalCheck
from webhook.checks.check import CompiledCheck
from webhook.checks.fleet.template import CLUSTER
from webhook.checks.http.check import CompiledHttpCheck
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.location import Location
from webhook.checks.objects.check import ObjectCheck
from webhook.checks.resource.check import CompiledResourceCheck
from webhook.checks.shape import written_fields
from webhook.checks.window.check import WindowCheck
from webhook.meta.objects import Json

KINDS: tuple[type[CompiledCheck], ...] = (
    ApprovalCheck,
    CompiledJobCheck,
    CompiledResourceCheck,
    CompiledHttpCheck,
    WindowCheck,
    ObjectCheck,
)


def compile_check(check: Check, phase: Phase, location: Location) -> CompiledCheck:
    chosen = (None, *written_fields(check))
    if check.has_clusters:
        location = replace(location, scope=location.scope.including(CLUSTER))
    compiled = next(kind for kind in KINDS if kind.field in chosen)(check, phase, location)
    if compiled.fleet:
        compiled.input_reads |= compiled.fleet.reads
    return compiled


def timeout_path(written: Json) -> tuple[str, ...]:
    """Where a check that has these fields keeps its timeout. Only a remembered kind has one of its own."""
    fields = (kind.field for kind in KINDS if kind.remembered)
    return *(field for field in fields if field and field in written), "timeout"


def created_by(run: GateRun, obj: Json, *, elsewhere: bool = False) -> bool:
    """`elsewhere` is for an object in another cluster."""
    statuses = run.status.checks
    if elsewhere:
        statuses = [entry.as_check(check.name) for check in statuses for entry in check.clusters]
    return any(kind.created(run, status, obj) for status in statuses for kind in KINDS)
