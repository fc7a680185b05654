"""The logs of a check's Jobs in other clusters. Each line begins with its cluster's name."""

from webhook.api.run import ClusterStatus
from webhook.checks.fleet.entries import remote
from webhook.checks.fleet.threads import side_by_side
from webhook.checks.job.excerpt import read_excerpt
from webhook.checks.job.outcome import deciding_container
from webhook.cli import terminal
from webhook.cli.session import Session
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.reader import REMOTE_TIMEOUT, LiveReader
from webhook.kube.resources import PODS


def logs_of(entries: list[ClusterStatus], session: Session) -> list[tuple[str, str]]:
    """Each cluster's name and log: what the run has kept, or else what the user can read through its Secret."""
    reader = LiveReader(session.client, as_holdfast=False)

    def read(entry: ClusterStatus) -> str | None:
        job = entry.job
        if entry.result.final or entry.retry_at or job is None or not job.uid:
            return entry.log or entry.log_tail
        try:
            client = reader.connection(remote(entry)).client
            pods = client.list(PODS, job.namespace, labels=job.pod_selector, timeout=REMOTE_TIMEOUT)
        except (ApiError, ReadError):
            return None
        container = deciding_container(pods, passed=False)
        return read_excerpt(client, job.namespace, container) if container else None

    return [(entry.name, log) for entry, log in zip(entries, side_by_side(read, entries), strict=True) if log]


def print_log(cluster: str, log: str) -> None:
    terminal.show_text("\n".join(f"[{cluster}] {row}" for row in log.splitlines()))
