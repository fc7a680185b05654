"""Takes a check that creates something through a run in each of its clusters.

An entry goes through three stages: its cluster is reached, it waits for a place, and then its kind's own runner takes
it through the same steps as in this cluster. A cluster that does not answer at all thus takes no other's place.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Result
from webhook.checks.check import CompiledCheck, Fault, Probe, Runner
from webhook.checks.creating import MissingRightError
from webhook.checks.fleet.entries import remote, summary, trimmed, with_clusters, without_clusters
from webhook.checks.fleet.places import Places, has_place, wants_place
from webhook.checks.fleet.preflight import faults_in_fleet
from webhook.checks.fleet.template import in_cluster
from webhook.checks.fleet.threads import Background
from webhook.checks.outcome import Outcome
from webhook.checks.step import MAX_MESSAGE_LENGTH, Progress, Step, soonest
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import ApiError, Busy, ReadError, Unreachable
from webhook.kube.reader import explain_remote
from webhook.meta.text import shorten
from webhook.meta.times import format_duration

log = logging.getLogger(__name__)

# Nothing is watched in another cluster: a watch over a link that is cut would fall silent.
_LOOK = 1.0
_LOOK_WHILE_QUEUED = 60.0
# A pass may admit the delete of the cluster's Secret, after which nothing there can be removed.
_TIME_TO_CLEAN_UP = timedelta(seconds=5)
_RETRY_SOON, _RETRY_SLOWLY = 2.0, 60.0
_SLOW_DOWN_AFTER, _GIVE_UP_AFTER = timedelta(minutes=10), timedelta(hours=24)
_SHOWN_IN_FULL = 3


Reach = Callable[[RemoteCluster], Runner[Any]]
"""A runner for that cluster, with the credentials that it has now. Raises ReadError unless the cluster answers."""


class FleetRunner(Runner[CompiledCheck]):
    def __init__(self, reach: Reach, places: Places, background: Background) -> None:
        self._reach = reach
        self._places = places
        self._background = background

    def advance(self, check: CompiledCheck, step: Step) -> Progress[CheckStatus]:
        assert check.fleet
        status = with_clusters(check.fleet, step)
        if isinstance(status, Outcome):
            return without_clusters(step, status, check.timeout)
        # Each cluster has a timeout of its own.
        begun = status.replace(result=Result.RUNNING, started_at=status.started_at or step.now, deadline=None, tries=1)
        step = replace(step, status=begun)
        if all(entry.result.final for entry in status.clusters):
            return _conclude(step)
        free = check.source.max_parallel - sum(has_place(entry, step.now) for entry in status.clusters)
        steps = []
        for entry in status.clusters:
            if entry.result.final:
                steps.append(Progress(entry))
            elif wants_place(entry):
                steps.append(self._take_place(check, step, entry, free=free))
                free -= has_place(steps[-1].status)
            else:
                steps.append(self._advance_entry(check, step, entry))
        entries = [each.status for each in steps]
        delay = soonest(*(each.requeue_after for each in steps))
        return step.with_status(clusters=entries).waiting(_progress_of(entries), delay)

    def clean_up(self, run: GateRun, status: CheckStatus, now: datetime, *, keep: bool) -> Progress[CheckStatus]:
        if not status.clusters:
            return Progress(status)
        self._places.settle(run, now)
        steps = []
        for entry in status.clusters:
            if entry.cleaned_up or not (entry.result.final or entry.retry_at):
                steps.append(Progress(entry))
                continue
            work = partial(self._clean_up_there, run, status.name, entry, now, keep=keep)
            steps.append(self._background.step((run.name, status.name, entry.name), entry, work, now, purpose=keep))
        return Progress(
            status.replace(clusters=[each.status for each in steps]), soonest(*(each.requeue_after for each in steps))
        )

    def preflight(self, check: CompiledCheck, probe: Probe) -> Iterator[Fault]:
        def faults(cluster: RemoteCluster, probe: Probe) -> Iterator[str]:
            yield from (text for _, text in self._reach(cluster).preflight(check, probe))

        return faults_in_fleet(check, probe, faults)

    def start(self, runs: list[GateRun]) -> None:
        for run in runs:
            self._places.occupy(run)

    def prune(self, runs: list[GateRun]) -> None:
        self._background.keep_only(
            {run.name for run in runs if not (run.status.result.final and run.status.cleaned_up)}
        )

    def saved(self, before: GateRun, after: GateRun) -> None:
        self._places.settle(after)

    def release(self, run_name: str) -> None:
        self._places.leave(run_name)

    def _take_place(
        self, check: CompiledCheck, step: Step, entry: ClusterStatus, *, free: int
    ) -> Progress[ClusterStatus]:
        if free > 0:
            reason = self._places.request(step.run, entry)
        else:
            self._places.withdraw(step.run, entry)
            reason = f"queued: maxParallel is {check.source.max_parallel}"
        if reason:
            return Progress(entry.replace(message=reason), _LOOK_WHILE_QUEUED)
        return Progress(entry.updated(_there(step, entry).begin(check.timeout).status).replace(message="starting"))

    def _advance_entry(self, check: CompiledCheck, step: Step, entry: ClusterStatus) -> Progress[ClusterStatus]:
        there = _there(step, entry)
        if entry.retry_at and not entry.cleaned_up:  # the last try is being removed
            if there.seconds_left > 0:
                return Progress(entry, there.seconds_left)
            return Progress(entry.updated(there.ended(Result.FAILED, entry.message).status))

        def work() -> Progress[ClusterStatus]:
            progress = self._advance_there(check, there, entry)
            return Progress(trimmed(progress.status, step.run), soonest(progress.requeue_after, _LOOK))

        return self._background.step((step.run.name, check.name, entry.name), entry, work, step.now)

    def _advance_there(self, check: CompiledCheck, step: Step, entry: ClusterStatus) -> Progress[ClusterStatus]:
        def attempt() -> Progress[ClusterStatus]:
            runner = self._reach(remote(entry))
            if not entry.reached:
                return Progress(ClusterStatus(name=entry.name, access=entry.access, reached=True))
            progress = runner.advance(check, step)
            return Progress(entry.updated(progress.status), progress.requeue_after)

        if isinstance(result := _or_error(attempt), Progress):
            return result
        step = step.begin(check.timeout)
        # Credentials that worked a moment ago and now do not are most likely being rotated.
        if not (entry.reached or isinstance(result, Unreachable | Busy)):
            progress = step.ended(Result.ERROR, str(result))
        elif step.seconds_left > 0:
            progress = step.waiting(str(result), step.seconds_left)
        else:
            progress = step.ended(Result.ERROR, f"after waiting {format_duration(check.timeout)}: {result}")
        return Progress(entry.updated(progress.status), progress.requeue_after)

    def _clean_up_there(
        self, run: GateRun, check: str, entry: ClusterStatus, now: datetime, *, keep: bool
    ) -> Progress[ClusterStatus]:
        def attempt() -> Progress[ClusterStatus]:
            progress = self._reach(remote(entry)).clean_up(run, entry.as_check(check), now, keep=keep)
            return Progress(entry.updated(progress.status), progress.requeue_after)

        if isinstance(result := _or_error(attempt), Progress):
            return result
        waited = now - ((entry.job and entry.job.keep_until) or entry.finished_at or now)
        if waited < _GIVE_UP_AFTER:
            return Progress(entry, _RETRY_SOON if waited < _SLOW_DOWN_AFTER else _RETRY_SLOWLY)
        log.warning("run %s: giving up on cleaning up in cluster %s: %s", run.name, entry.name, result)
        job = entry.job and entry.job.replace(state="Deleted")  # its TTL has removed it by now
        resource = entry.resource and entry.resource.replace(state="Kept")
        return Progress(entry.replace(job=job, resource=resource))


def _or_error(attempt: Callable[[], Progress[ClusterStatus]]) -> Progress[ClusterStatus] | ReadError:
    try:
        return attempt()
    except ReadError as error:
        return error
    except MissingRightError as error:
        return ReadError(str(error))
    except ApiError as error:
        return explain_remote(error)
    except Exception:  # another cluster can answer anything, and that must not end this process
        log.exception("a step in another cluster failed")
        return ReadError("its answer could not be understood; the controller's log has more")


def _there(step: Step, entry: ClusterStatus) -> Step:
    """The step as the kind's own runner sees it: as if this cluster were the only one."""
    return replace(step, status=entry.as_check(step.status.name), variables=in_cluster(step.variables, entry.name))


def _conclude(step: Step) -> Progress[CheckStatus]:
    entries = step.status.clusters
    ended = [entry.finished_at for entry in entries if entry.active and entry.finished_at]
    if ended and (left := (max(ended) + _TIME_TO_CLEAN_UP - step.now).total_seconds()) > 0:
        return Progress(step.status, left)
    # Failures first: they are verdicts, and may carry a log.
    failures = [entry for entry in entries if entry.result is Result.FAILED]
    errors = [entry for entry in entries if entry.result not in (Result.PASSED, Result.FAILED)]
    if failures or errors:
        return step.ended(Result.FAILED if failures else Result.ERROR, _messages(failures + errors, "\n"))
    ran = [entry for entry in entries if not entry.skipped]
    return step.ended(Result.PASSED, _messages(ran, "; ") if len(ran) == 1 else f"passed in {len(ran)} clusters")


def _progress_of(entries: list[ClusterStatus]) -> str:
    passed = sum(entry.result is Result.PASSED for entry in entries)
    rest = sorted((it for it in entries if it.result is not Result.PASSED), key=lambda it: it.result is Result.PENDING)
    count = f"{passed} of {len(entries)} clusters have passed" if len(entries) > 1 or not rest else ""
    return "; ".join(filter(None, (count, _messages(rest, "; "))))


def _messages(entries: list[ClusterStatus], separator: str) -> str:
    # A lone cluster's message may have nearly all the room, since it ends in a log.
    room = MAX_MESSAGE_LENGTH * 3 // 4 // max(1, min(len(entries), _SHOWN_IN_FULL))
    messages = [(entry.name, shorten(entry.message, room) or "starting") for entry in entries]
    return summary(messages, in_full=_SHOWN_IN_FULL, separator=separator)
