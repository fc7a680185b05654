"""An object's health as a check's outcome."""

from webhook.checks.context import Context
from webhook.checks.outcome import PASSED, Outcome, errored, failed
from webhook.checks.redaction import scrub
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import Busy, ReadError
from webhook.kube.selection import Selection
from webhook.languages.errors import BusyError, EvaluationError
from webhook.languages.health import Health, declares_status
from webhook.meta.objects import Json, describe, kind_of


def health_of(
    obj: Json, context: Context, *, status_optional: bool, cluster: RemoteCluster | None = None, deployed: bool = False
) -> Health:
    """Raises EvaluationError. No message repeats a Secret's data."""
    rules = context.environment.health
    if not (status_optional or obj.get("status")) and rules.has_script(obj):
        status_optional = _never_has_status(obj, cluster, context)
    assess = rules.assess_deployed if deployed else rules.assess_for_gate
    try:
        health = assess(
            obj, context.now, deadline=context.deadline, policy=context.policy, status_optional=status_optional
        )
    except EvaluationError as error:
        raise type(error)(scrub(str(error), [obj])) from None
    return Health(health.status, scrub(health.message, [obj]))


def judge_deployed(target: Json, context: Context, *, status_optional: bool) -> Outcome:
    """Whether the target is healthy enough for the checks after its deploy to pass."""
    try:
        health = health_of(target, context, status_optional=status_optional, deployed=True)
    except EvaluationError as error:
        return errored(error.within(describe(target)))
    return PASSED if health.is_healthy else failed(f"{describe(target)} is {health.status}: {health.message}")


def _never_has_status(obj: Json, cluster: RemoteCluster | None, context: Context) -> bool:
    try:
        crd = context.definition(Selection(*kind_of(obj), cluster=cluster))
    except Busy as error:
        raise BusyError(str(error)) from None
    except ReadError:
        return False
    return crd is not None and not declares_status(crd, obj)
