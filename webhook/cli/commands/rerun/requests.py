"""For whoever may not change runs: asks the controller for a rerun, by an annotation on the run's result."""

import time

from webhook.api import names
from webhook.api.result import GateResult
from webhook.api.run import GateRun, Phase
from webhook.cli.commands.rerun.attempts import Rerun
from webhook.cli.results import PUBLISHED_WITHIN, as_run
from webhook.cli.session import CommandError, Session
from webhook.kube.errors import ApiError
from webhook.kube.resources import RESULTS
from webhook.meta.clock import Deadline, system_clock
from webhook.meta.times import format_time

_POLL_SECONDS = 0.2
_CARRIED_OUT_WITHIN = 30
_ASK_AN_ADMIN = "Ask an admin, or for the ClusterRole holdfast-edit"


def request_reruns(session: Session, runs: list[GateRun]) -> list[Rerun]:
    """The first run is the one that was asked for. Of the others, only those that failed are repeated."""
    first = _finished(session, runs[0])
    if not first.status.result.failed:
        raise CommandError(
            f"run {first.name} is {first.status.result}, and with your rights only a failed run can be repeated. "
            + _ASK_AN_ADMIN
        )
    if first.status.stands_until:
        raise CommandError(f"run {first.name} was rejected, and with your rights that stands. {_ASK_AN_ADMIN}")
    failed = [first, *(run for run in runs[1:] if run.status.result.failed and not run.status.stands_until)]
    for run in failed:
        _annotate(session, run)
    return [_carried_out(session, run) for run in failed]


def _finished(session: Session, run: GateRun) -> GateRun:
    """Waits briefly for a final result, because a denial can reach the user before the result is published."""
    if not run.spec.target.own_namespace:
        raise CommandError(f"run {run.name} is of {run.spec.target}, which is in no namespace. {_ASK_AN_ADMIN}")
    deadline = Deadline.after(PUBLISHED_WITHIN)
    while True:
        result = _result(session, run)
        if result and (result.status.result.final or deadline.passed):
            return as_run(result)
        if deadline.passed:
            raise CommandError(f"run {run.name} has no result in {run.spec.target.own_namespace}. {_ASK_AN_ADMIN}")
        time.sleep(_POLL_SECONDS)


def _annotate(session: Session, run: GateRun) -> None:
    namespace = run.spec.target.own_namespace
    changes = {"metadata": {"annotations": {names.RERUN_ANNOTATION: format_time(system_clock())}}}
    try:
        session.client.patch(RESULTS, namespace, run.name, changes)
    except ApiError as error:
        if error.not_permitted:
            raise CommandError(f"{error}. Ask an admin for the role edit in namespace {namespace}") from None
        raise


def _carried_out(session: Session, run: GateRun) -> Rerun:
    deadline = Deadline.after(_CARRIED_OUT_WITHIN)
    while (result := _result(session, run)) and names.RERUN_ANNOTATION in (result.metadata.annotations or ()):
        if deadline.passed:
            raise CommandError(
                f"the controller has not taken up the rerun of run {run.name} in {_CARRIED_OUT_WITHIN}s. "
                "The request stands, and is carried out when it does"
            )
        time.sleep(_POLL_SECONDS)
    if result is None or not result.status.revoked:
        raise CommandError(f"run {run.name} cannot be repeated: {_why_refused(run)}")
    has_next_attempt = run.spec.phase is Phase.POST_DELETE
    return Rerun(as_run(result), f"{run.spec.key}-{run.spec.attempt + 1}" if has_next_attempt else None)


def _result(session: Session, run: GateRun) -> GateResult | None:
    return next(iter(session.results(run.spec.target.own_namespace, name=run.name)), None)


def _why_refused(run: GateRun) -> str:
    if run.spec.phase is Phase.POST_DEPLOY:
        return f"it is of an earlier revision of {run.spec.target}, or that or its policy has been deleted"
    return f"it has a newer attempt, or its policy {run.spec.policy} or its checks have been deleted"
