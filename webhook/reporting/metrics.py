"""Every metric. Labels are policy names and fixed words. A tenant chooses none but the names of its few Gates."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from prometheus_client import REGISTRY, Counter, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

disable_created_metrics()  # type: ignore[no-untyped-call]

_QUICK = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
_SLOW = (1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)

decisions = Counter(
    "holdfast_decisions", "Answers to admission reviews.", ["policy", "operation", "verdict", "dry_run"]
)
findings = Counter(
    "holdfast_findings",
    "What policies had to say about real requests: denials, warnings, waivers used, and so on.",
    ["policy", "phase", "effect"],
)
decision_seconds = Histogram(
    "holdfast_decision_duration_seconds", "Time to decide a review, without holding it.", buckets=_QUICK
)
check_seconds = Histogram(
    "holdfast_check_duration_seconds", "Time to judge a check in a review.", ["policy", "outcome"], buckets=_QUICK
)
cached_checks = Counter(
    "holdfast_cached_checks", "Cached checks, by whether the cache passed them or they were read live.", ["source"]
)
refused_reviews = Counter("holdfast_refused_reviews", "Calls that were not judged at all.", ["reason"])
holds_refused = Counter("holdfast_holds_refused", "Requests told to retry at once because every hold was taken.")
runs_finished = Counter("holdfast_runs_finished", "Runs that reached a final result.", ["policy", "phase", "result"])
job_seconds = Histogram(
    "holdfast_job_duration_seconds", "Time that Job checks took.", ["policy", "result"], buckets=_SLOW
)
reconcile_errors = Counter("holdfast_reconcile_errors", "Reconciles that failed and will be retried.", ["loop"])
notifications_sent = Counter("holdfast_notifications_sent", "Notifications that a receiver took.", ["destination"])
notification_failures = Counter(
    "holdfast_notification_failures", "Tries at sending a notification that failed.", ["destination"]
)
notifications_dropped = Counter(
    "holdfast_notifications_dropped", "Notifications that will never be sent.", ["destination", "reason"]
)

Samples = Iterable[tuple[Sequence[str], float]]

GAUGES: dict[str, tuple[str, list[str]]] = {
    "holdfast_held_requests": ("Requests that this replica is holding.", []),
    "holdfast_hold_limit": ("How many requests this replica may hold.", []),
    "holdfast_certificate_expiry_timestamp_seconds": ("When the certificate that this replica serves expires.", []),
    "holdfast_watch_healthy": ("Whether every watch of a resource is live.", ["resource"]),
    "holdfast_cache_watches": ("Selections that this replica watches for cached checks.", []),
    "holdfast_cache_objects": ("Objects in those selections.", []),
    "holdfast_leader": ("Whether this controller leads.", []),
    "holdfast_gates_disabled": ("Whether `holdfast disable` is in effect.", []),
    "holdfast_jobs": ("Job checks that have a live Job, or are queued for one.", ["state"]),
    "holdfast_policy_ready": ("Whether a policy is Ready.", ["policy"]),
    "holdfast_policy_failed_clusters": ("Clusters in which a policy's checks cannot run.", ["policy"]),
    "holdfast_notifications_queued": ("Notifications that this process has yet to send.", ["destination"]),
    "holdfast_waivers": ("Waivers that have not expired.", []),
    "holdfast_approvals_waiting": ("Runs that wait for somebody's approval.", ["policy"]),
    "holdfast_approval_wait_seconds": ("How long the oldest of those runs has waited.", ["policy"]),
}


class _Gauge(Collector):
    def __init__(self, name: str, read: Callable[[], Samples]) -> None:
        self._name = name
        self._read = read

    def collect(self) -> Iterator[GaugeMetricFamily]:
        description, labels = GAUGES[self._name]
        family = GaugeMetricFamily(self._name, description, labels=labels)
        for values, value in self._read():
            family.add_metric(values, value)
        yield family


def forget(policy: str) -> None:
    """Policies come and go with their charts and namespaces, and their series must not pile up."""
    for metric in (decisions, findings, check_seconds, runs_finished, job_seconds):
        metric.remove_by_labels({"policy": policy})


def gauge(name: str, read: Callable[[], Samples]) -> None:
    """Read at each scrape, so that it cannot drift from what it describes, or outlive it."""
    REGISTRY.register(_Gauge(name, read))


def plain_gauge(name: str, read: Callable[[], float]) -> None:
    gauge(name, lambda: [((), read())])
