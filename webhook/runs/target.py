"""A run's target as it is stored now."""

from datetime import timedelta

from webhook.api.run import GateRun, GateRunStatus, Result, Target
from webhook.checks.context import Context
from webhook.checks.step import POLL, Progress
from webhook.kube.errors import Busy, KindNotServed, ReadError
from webhook.kube.selection import Selection
from webhook.meta.objects import Json, resource_version_of, uid_of
from webhook.policy.compiled import Policy


def selection_of(target: Target, version: str = "") -> Selection:
    return Selection(target.group, target.kind, version, target.namespace, target.name)


def read_target(target: Target, context: Context, policy: Policy | None = None) -> Json | None:
    """In the version that the policy judges. Another object with the same name is not the target. Raises ReadError."""
    version = policy.scope.version((target.group, target.kind)) if policy else ""
    try:
        return next((obj for obj in context.select(selection_of(target, version)) if uid_of(obj) == target.uid), None)
    except KindNotServed:
        return None


def follow_target(run: GateRun, policy: Policy | None, context: Context) -> Progress[GateRunStatus]:
    """Notes when the stored object changes under a pass that has not been used, or under the Job that will give one.

    The webhook sees that for itself only as far back as the API server's history goes, which can be under two minutes.
    """
    spec, status = run.spec, run.status
    seconds = _seconds_to_follow(run, context)
    if spec.change is None or policy is None or policy.uid != spec.policy_uid or seconds == 0:
        return Progress(status)
    try:
        found = context.select(selection_of(spec.target, spec.target.version))
    except ReadError as error:  # without the right to read it, a pass is void only by its age
        return Progress(status, POLL if isinstance(error, Busy) else None)
    for obj in found:
        if policy.revisions.has_moved(spec.change, obj):
            return Progress(status.replace(outdated_by=str(resource_version_of(obj))))
    return Progress(status, seconds, (selection_of(spec.target),))


def _seconds_to_follow(run: GateRun, context: Context) -> float | None:
    """None for as long as the run takes."""
    spec, status = run.spec, run.status
    if run.is_void:
        return 0
    if status.finished_at is None:
        return None if status.checks else 0  # its first step comes first
    used = status.result is Result.PASSED and spec.answered_at
    if used or not any(check.result is Result.PASSED for check in status.checks):
        return 0
    return max(0, (status.finished_at + (spec.valid_for or timedelta()) - context.now).total_seconds())
