"""The result of an object's latest deploy or delete from GateResults, for whoever may not read policies and runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.result import GateResult
from webhook.api.run import GateRun, Phase
from webhook.cli.commands.wait.result import WaitResult, WaitStatus, after_delete, combine, of_run
from webhook.cli.results import as_run
from webhook.meta.objects import Json, dig, labels_of, resource_version_of

_NO_RESULT = "it has no result: no policy with validateHealths checks it as it is, or the controller is not running"


def after_deploy(results: Sequence[GateResult], fingerprint_in: Callable[[str], str]) -> WaitStatus:
    """`results` are the object's, oldest first. `fingerprint_in` gives the live object's, in an API version.

    A result counts only if the controller has said that it answers for the object exactly as it is now.
    """
    newest = {result.spec.policy: result for result in results if result.spec.phase is Phase.POST_DEPLOY}
    said = {policy: latest for policy, result in newest.items() if (latest := result.status.latest_deploy)}
    if not said:
        return WaitStatus(WaitResult.WAITING, _NO_RESULT, may_be_unchecked=True)
    fresh = {policy: latest for policy, latest in said.items() if latest.fingerprint == fingerprint_in(latest.version)}
    statuses = []
    for policy in sorted({*said, *(other for latest in fresh.values() for other in latest.policies)}):
        if policy in fresh and fresh[policy].current and not _is_being_repeated(newest[policy]):
            statuses.append(of_run(as_run(newest[policy])))
        else:
            message = f"policy {policy}: the controller has not started a run for this revision"
            statuses.append(WaitStatus(WaitResult.WAITING, message))
    return combine(statuses, "")


def unpublished_deletes(events: Sequence[Json], runs: Sequence[GateRun]) -> list[WaitStatus]:
    """The runs of an object's last delete that have no result yet.

    `events` are those that the webhook left for its name. Without them, an earlier object's pass could answer.
    """
    uid = dig(max(events, key=resource_version_of, default={}), "involvedObject", "uid")
    recorded = {
        PolicyRef.from_labels(labels_of(event)) for event in events if dig(event, "involvedObject", "uid") == uid
    }
    published = {run.policy for run in runs if (run.spec.phase, run.spec.target.uid) == (Phase.POST_DELETE, uid)}
    return [
        WaitStatus(WaitResult.WAITING, f"policy {policy}: the controller has not started its run")
        for policy in sorted(filter(None, recorded - published))
    ]


def published_deletes(uid: str, runs: Sequence[GateRun]) -> list[WaitStatus]:
    """A failure that was revoked has a next attempt, whose result may be a moment behind."""
    return [
        WaitStatus(WaitResult.WAITING, f"{status.message}, and the next has not started")
        if (run := status.runs[0]).spec.revoked and run.status.result.failed
        else replace(status, tentative=True)
        for status in after_delete(uid, runs)
    ]


def _is_being_repeated(result: GateResult) -> bool:
    return result.status.result.failed and names.RERUN_ANNOTATION in (result.metadata.annotations or ())
