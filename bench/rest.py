"""With gates of every sort in force and nobody deploying, nothing is written."""

import time
from collections import Counter

from bench import jobs, manifests
from bench.report import Figure, Report
from bench.stage import Stage

_WRITES = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}
# Heartbeats: the controller's, the API server's and the kubelet's.
_HEARTBEATS = {"leases", "nodes"}


def measure(stage: Stage, report: Report) -> None:
    stage.gate("cel", manifests.CEL_CHECK)
    stage.selecting_gate(10, cached=True)
    stage.add_policies({stage.namespace(jobs.NAMESPACE): jobs.CHECK})
    stage.user.deploying(manifests.deployment(jobs.NAMESPACE), dry_run=False)()
    time.sleep(15)  # for the Job to be cleared away

    seconds, programs = stage.times(60), (stage.webhook, stage.controller)
    before, cpu_before = _writes(stage), [program.cpu_seconds() for program in programs]
    time.sleep(seconds)
    writes = _writes(stage) - before
    webhook, controller = ((it.cpu_seconds() - was) / seconds for it, was in zip(programs, cpu_before, strict=True))
    stored = sum(count for (resource, dry_run), count in writes.items() if resource not in _HEARTBEATS and not dry_run)
    listing = ", ".join(f"{count} {name}{' as dry runs' if dry else ''}" for (name, dry), count in writes.items())
    detail = f"by anyone: {listing}; CPU: webhook {webhook:.1%}, controller {controller:.1%}"
    report.add(Figure(f"API writes in {seconds} s at rest, besides heartbeats", stored, 0, None, detail, ""))


def _writes(stage: Stage) -> Counter[tuple[str, bool]]:
    """The API server's own count, by resource and by whether it was a dry run. It does not say who wrote."""
    writes: Counter[tuple[str, bool]] = Counter()
    for sample in stage.apiserver_samples("apiserver_request_total"):
        if sample.labels["verb"] in _WRITES:
            writes[sample.labels["resource"], bool(sample.labels["dry_run"])] += int(sample.value)
    return writes
