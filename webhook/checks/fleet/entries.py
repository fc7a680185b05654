"""A check's `clusters[]` in a run: making the entries, keeping them small, and what they come to together."""

from collections.abc import Sequence
from datetime import timedelta

from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Result
from webhook.checks.fleet.template import Fleet, in_cluster
from webhook.checks.outcome import Outcome, errored, failed, read_failed
from webhook.checks.step import Progress, Step, result_of
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import ReadError
from webhook.languages.errors import EvaluationError
from webhook.meta.text import shorten

# A run is one object, and etcd stores at most 1.5 MiB.
MAX_ENTRIES = 1000
_ROOM_FOR_EACH_TEXT, _ROOM_FOR_LOGS = 96 * 1024, 256 * 1024
_NAMED = 16


def remote(entry: ClusterStatus) -> RemoteCluster:
    return RemoteCluster(entry.name, entry.access)


def why_no_clusters(error: EvaluationError | ReadError) -> Outcome:
    return errored(error) if isinstance(error, EvaluationError) else read_failed(error, "cannot select clusters: ")


def with_clusters(fleet: Fleet, step: Step) -> CheckStatus | Outcome:
    """The check's status with its entries, which are made only once, or why it can have none."""
    if step.status.clusters:
        return step.status
    try:
        chosen = fleet.choose(step.variables, step.context.select)
        entries = [ClusterStatus(name=cluster.name, access=cluster.access) for cluster in chosen]
        skipped = {entry.name for entry in entries if fleet.skips(in_cluster(step.variables, entry.name))}
    except (EvaluationError, ReadError) as error:
        return why_no_clusters(error)
    if not entries:
        return failed(fleet.why_empty(step.variables))
    if len(entries) + _count(step.run) > MAX_ENTRIES:
        return errored(f"the checks of one run may have {MAX_ENTRIES:,} clusters together; split the policy")
    passed = {"result": Result.PASSED, "skipped": True, "finished_at": step.now}
    return step.status.replace(clusters=[each.replace(**passed) if each.name in skipped else each for each in entries])


def without_clusters(step: Step, why: Outcome, timeout: timedelta) -> Progress[CheckStatus]:
    """An inventory that cannot be read is waited for. Anything else ends the check."""
    return step.until_passed(why, timeout) if why.blocked else step.ended(result_of(why), why.message)


def trimmed(entry: ClusterStatus, run: GateRun) -> ClusterStatus:
    """The entry with its texts cut to an equal share of the room that the run has for all its clusters."""
    count = max(1, _count(run))
    room, log_room = _ROOM_FOR_EACH_TEXT // count, _ROOM_FOR_LOGS // count
    if (job := entry.job) and job.pending_reason:
        entry = entry.replace(job=job.replace(pending_reason=_within(job.pending_reason, room)))
    return entry.replace(
        message=_within(entry.message, room),
        last_failure=entry.last_failure and _within(entry.last_failure, room),
        log_tail=entry.log_tail and _within(entry.log_tail, room),
        log=entry.log and _within(entry.log, log_room),
    )


def summary(messages: Sequence[tuple[str, str]], *, in_full: int = _NAMED, separator: str = "; ") -> str:
    """Joins pairs of a cluster's name and message. Past the first few, only names are given, and then only a count."""
    parts = [f"cluster {name}: {message}" for name, message in messages[:in_full]]
    if rest := [name for name, _ in messages[in_full:]]:
        named = rest if len(rest) <= _NAMED else [*rest[:_NAMED], "..."]
        parts.append(f"and {len(rest)} more: {', '.join(named)}")
    return separator.join(parts)


def _count(run: GateRun) -> int:
    return sum(len(check.clusters) for check in run.status.checks)


def _within(text: str, room: int) -> str:
    size = len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&"))  # Go stores these in six bytes
    return text if size <= room else shorten(text, len(text) * room // size)
