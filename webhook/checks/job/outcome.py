"""What a Job and its Pods say: whether it is over, how it went, and what it is waiting on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webhook.api.run import Result
from webhook.checks.job.shape import is_sidecar, why_nothing_runs
from webhook.meta.objects import Json, dig, find_condition, is_terminating, name_of
from webhook.meta.text import printable

MAX_LOG_LINES, MAX_LOG_LENGTH = 20, 2048
_READ_LOG_LENGTH = 256 * 1024  # far more than is kept, because escape codes and blank lines are taken out first
_ROUTINE_WAITS = ("ContainerCreating", "PodInitializing")
_OWN_CONTROLLER = "kubernetes.io/job-controller"
_STOPPED = "it is Complete, but a Pod was stopped or removed, and may have exited 0 with its work half done"


@dataclass(frozen=True, slots=True)
class JobResult:
    result: Result
    reason: str = ""
    message: str = ""

    @property
    def passed(self) -> bool:
        return self.result is Result.PASSED


@dataclass(frozen=True, slots=True)
class ContainerResult:
    """The container whose exit and log best explain the Job."""

    pod: str
    container: str
    exit_code: int | None = None
    reason: str = ""
    termination_message: str = ""


def result_of(job: Json, pods: Sequence[Json]) -> JobResult | None:
    """None while the Job is not over."""
    if failure := _true_condition(job, "Failed") or _true_condition(job, "FailureTarget"):
        return JobResult(Result.FAILED, failure.get("reason", ""), failure.get("message", ""))
    if _true_condition(job, "Complete"):
        return _result_of_complete(job, pods)
    # The Job controller takes a second or two to say what a lone Pod has already made certain.
    if len(pods) == 1 and _is_simple(job["spec"]) and not _was_disturbed(pods[0]):
        phase, reason, message = (dig(pods[0], "status", field, default="") for field in ("phase", "reason", "message"))
        if phase == "Succeeded":
            return JobResult(Result.PASSED)
        if phase == "Failed" and job["spec"].get("backoffLimit") == 0:
            return JobResult(Result.FAILED, reason, message)
    return None


def deciding_container(pods: Sequence[Json], *, passed: bool) -> ContainerResult | None:
    """From the newest Pod: for a failure, a container that failed, or else one that is still running."""
    newest_first = sorted(pods, key=lambda pod: dig(pod, "metadata", "creationTimestamp", default=""), reverse=True)
    started = [found for pod in newest_first for status in _statuses(pod) if (found := _container_result(pod, status))]
    if passed:
        return next((container for container in started if container.exit_code == 0), None)
    failed = [container for container in started if container.exit_code]
    running = [container for container in started if container.exit_code is None]
    return next(iter(failed or running or started), None)


def pending_reason(pod: Json) -> str | None:
    """Why the Pod is not finishing, if its own status tells."""
    scheduled = find_condition(pod, "PodScheduled")
    if scheduled and scheduled.get("status") == "False":
        return f"its Pod cannot be scheduled: {scheduled.get('message') or scheduled.get('reason')}"
    for status in _statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") not in (None, *_ROUTINE_WAITS):
            why = ": ".join(filter(None, (waiting["reason"], waiting.get("message"))))
            return f"container {status['name']} is waiting: {why}"
    containers = dig(pod, "status", "containerStatuses", default=())
    running = [status["name"] for status in containers if dig(status, "state", "running") is not None]
    ended = [status["name"] for status in containers if dig(status, "state", "terminated") is not None]
    if running and ended:
        return f"container {', '.join(running)} is still running, though {', '.join(ended)} has exited"
    return None


def is_active(pod: Json) -> bool:
    return dig(pod, "status", "phase") not in ("Succeeded", "Failed")


def plain_log(log: str) -> str:
    return printable(log.replace("\r\n", "\n").replace("\r", "\n")).strip()


def tail(log: str) -> str:
    lines = plain_log(log[-_READ_LOG_LENGTH:]).splitlines()[-MAX_LOG_LINES:]
    return "\n".join(lines).encode()[-MAX_LOG_LENGTH:].decode(errors="ignore")


def _true_condition(obj: Json, kind: str) -> Json | None:
    condition = find_condition(obj, kind)
    return condition if condition and condition.get("status") == "True" else None


def _is_simple(spec: Json) -> bool:
    policies = spec.keys() & {"podFailurePolicy", "successPolicy", "backoffLimitPerIndex"}
    return spec.get("completions") == spec.get("parallelism") == 1 and not policies


def _result_of_complete(job: Json, pods: Sequence[Json]) -> JobResult:
    """Complete alone proves little: a mutating webhook, or an edit, can leave a Job with nothing to run."""
    spec = job["spec"]
    if spec.get("completions") == 0:
        return JobResult(Result.ERROR, message=str(why_nothing_runs(spec)))
    if spec.get("managedBy", _OWN_CONTROLLER) != _OWN_CONTROLLER:  # its Pods may be in another cluster
        if dig(job, "status", "succeeded"):
            return JobResult(Result.PASSED)
        return JobResult(Result.ERROR, message="it is Complete, but no Pod succeeded")
    # The Job controller counts a deleted Pod as a success if it has exited 0 by the time the controller looks.
    succeeded = sum(dig(pod, "status", "phase") == "Succeeded" and not _was_disturbed(pod) for pod in pods)
    needed = 1 if "successPolicy" in spec else spec.get("completions", 1)
    return JobResult(Result.PASSED) if succeeded >= needed else JobResult(Result.FAILED, message=_STOPPED)


def _was_disturbed(pod: Json) -> bool:
    return is_terminating(pod) or _true_condition(pod, "DisruptionTarget") is not None


def _statuses(pod: Json) -> Iterator[Json]:
    """Sidecars come last: they are killed when the Pod ends, so their exit codes explain the least."""
    sidecars = {
        container["name"] for container in dig(pod, "spec", "initContainers", default=()) if is_sidecar(container)
    }
    yield from dig(pod, "status", "containerStatuses", default=())
    yield from sorted(
        dig(pod, "status", "initContainerStatuses", default=()), key=lambda status: status["name"] in sidecars
    )


def _container_result(pod: Json, status: Json) -> ContainerResult | None:
    if dig(status, "state", "running") is not None:
        return ContainerResult(name_of(pod), status["name"])
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
    if not ended or ended.get("reason") == "ContainerStatusUnknown":
        return None
    return ContainerResult(
        name_of(pod),
        status["name"],
        exit_code=ended["exitCode"],
        reason=ended.get("reason", ""),
        termination_message=ended.get("message", ""),
    )
