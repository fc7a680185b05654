"""The start and the end of a failed Job's log. The cause is as often in the first line as in the last."""

from webhook.checks.job.outcome import ContainerResult, plain_log
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import PODS
from webhook.meta.clock import Deadline

MAX_EXCERPT_BYTES = 32 * 1024
GAP = "\n[... the middle of the log is left out ...]\n"
LOG_IS_GONE = "unable to retrieve container logs for "  # the kubelet sends this as the log, with a 200
# The kubelet counts the limit from the start of the last lines, so a lower one would cut off the end of long ones.
TAIL_LIMIT_BYTES = 8 * 1024 * 1024

_HALF = (MAX_EXCERPT_BYTES - len(GAP)) // 2
_READ_BYTES = 256 * 1024
_END_QUERY = {"tailLines": 200, "limitBytes": TAIL_LIMIT_BYTES}
# The Job is deleted next, so what is not read now is lost.
_TIMEOUT = 10.0


def read_excerpt(client: Client, namespace: str, container: ContainerResult) -> str | None:
    """None if the log is empty or cannot be read."""
    path, deadline = PODS.path(namespace, container.pod, "log"), Deadline.after(_TIMEOUT)
    query = {"container": container.container}
    try:
        start = client.text(path, query | {"limitBytes": _READ_BYTES}, deadline.seconds_left)
    except ApiError:
        return None
    if start.startswith(LOG_IS_GONE):
        return None
    if len(start.encode()) < _READ_BYTES:
        return excerpt_of(start) or None
    try:
        end = client.text(path, query | _END_QUERY, deadline.seconds_left)
    except ApiError as error:
        end = f"(its end could not be read: {error})"
    return _joined(plain_log(start), plain_log(end[-_READ_BYTES:]))


def excerpt_of(log: str) -> str:
    log = plain_log(log)
    return log if len(log.encode()) <= MAX_EXCERPT_BYTES else _joined(log, log)


def _joined(start: str, end: str) -> str:
    return start.encode()[:_HALF].decode(errors="ignore") + GAP + end.encode()[-_HALF:].decode(errors="ignore")
