"""The result of an object's latest deploy or delete, from its runs. Those of an earlier one never count."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from webhook.api.run import GateRun, Phase, Result
from webhook.cli.targets import NamedObject
from webhook.policy.compiled import Policy
from webhook.runs.deploys import ObservedRevision, needs_checks, still_counts


class WaitResult(StrEnum):
    """In order of precedence: the first that any policy gives is the answer."""

    FAILED = "Failed"
    WAITING = "Waiting"
    ERROR = "Error"
    CANCELLED = "Cancelled"
    PASSED = "Passed"
    NOT_CHECKED = "NotChecked"
    TIMED_OUT = "TimedOut"


@dataclass(frozen=True, slots=True)
class WaitStatus:
    result: WaitResult
    message: str
    runs: list[GateRun] = field(default_factory=list)
    tentative: bool = False
    """The controller may be about to start a newer run, so this is looked at again for a few seconds."""
    may_be_unchecked: bool = False
    """It is waiting for a first result, and whether one will come is in policies that the user may not read."""


def after_deploy(
    policy: Policy, observed: ObservedRevision, runs: Sequence[GateRun], *, generation: int | None
) -> WaitStatus:
    """`runs` are oldest first."""
    about = f"policy {policy.ref}"
    if policy.problems:
        return WaitStatus(WaitResult.ERROR, f"{about} does not compile, so it checks nothing: {policy.problems[0]}")
    wanted = (policy.uid, Phase.POST_DEPLOY, observed.target.uid)
    history = [run for run in runs if (run.spec.policy_uid, run.spec.phase, run.spec.target.uid) == wanted]
    newest = history[-1] if history else None
    if not needs_checks(policy, observed, newest):
        message = f"it has not changed since {about} was made. Deploy it again, or set checkExisting in the policy"
        return WaitStatus(WaitResult.NOT_CHECKED, message, tentative=True)
    if newest and still_counts(newest, policy, observed, policy.checks[Phase.POST_DEPLOY]):
        # The object may have been scaled, or changed and changed back.
        return of_run(newest, tentative=generation is None or newest.status.target_generation != generation)
    if newest and newest.spec.revision == observed.revision and newest.spec.checks:
        return WaitStatus(
            WaitResult.WAITING, f"{about}: run {newest.name} no longer counts, and the next has not started"
        )
    return WaitStatus(WaitResult.WAITING, f"{about}: the controller has not started a run for this revision")


def after_delete(uid: str, runs: Sequence[GateRun]) -> list[WaitStatus]:
    """These runs are stored before the delete is admitted, so there is none to wait for."""
    newest = {
        (run.spec.policy_uid, run.spec.target.uid): run
        for run in sorted(runs, key=lambda run: run.spec.attempt)
        if run.spec.phase is Phase.POST_DELETE
        and uid in (run.spec.target.uid, run.spec.cascade and run.spec.cascade.uid)
    }
    return [of_run(run) for run in newest.values()]


def last_uid(named: NamedObject, runs: Sequence[GateRun]) -> str:
    """The UID of the last object that had this name. Empty if the runs do not tell."""
    uid = ""
    for run in runs:
        # The target of a create has no UID. Once that is admitted, the earlier object is no longer the last.
        admitted = run.status.result is Result.PASSED and run.spec.answered_at
        for target in (run.spec.target, run.spec.cascade):
            if target and named.matches(target) and (target.uid or admitted):
                uid = target.uid
    return uid


def combine(statuses: Sequence[WaitStatus], otherwise: str) -> WaitStatus:
    if not statuses:
        return WaitStatus(WaitResult.NOT_CHECKED, otherwise)
    result = min((status.result for status in statuses), key=list(WaitResult).index)
    deciding = [status for status in statuses if status.result is result]
    # One certain failure settles it. Any other answer can be overturned by any policy.
    if result is WaitResult.FAILED:
        tentative = all(status.tentative for status in deciding)
    else:
        tentative = any(status.tentative for status in statuses)
    message = "; ".join(status.message for status in deciding)
    return WaitStatus(result, message, [run for status in statuses for run in status.runs], tentative=tentative)


def of_run(run: GateRun, *, tentative: bool = False) -> WaitStatus:
    result, about = run.status.result, f"policy {run.spec.policy}"
    if run.spec.revoked:
        return WaitStatus(WaitResult.CANCELLED, f"{about}: run {run.name} was revoked", [run])
    message = f"{about}: {run.status.message or 'the controller has not started its run'}"
    return WaitStatus(WaitResult(result.value) if result.final else WaitResult.WAITING, message, [run], tentative)
