"""A check on objects in a run, and what it needs before it can be judged."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from webhook.api.clusters import ClusterAccess
from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Result
from webhook.checks.check import Fault, Probe
from webhook.checks.fleet.entries import remote, trimmed, with_clusters, without_clusters
from webhook.checks.fleet.preflight import faults_in_fleet
from webhook.checks.fleet.template import in_cluster
from webhook.checks.fleet.threads import Background
from webhook.checks.judged import JudgedRunner
from webhook.checks.objects.check import ObjectCheck, worst
from webhook.checks.outcome import Outcome
from webhook.checks.step import POLL, Progress, Step, result_of
from webhook.kube.clusters import RemoteCluster
from webhook.kube.selection import IN_CLUSTER, Selection

log = logging.getLogger(__name__)


class ObjectRunner(JudgedRunner[ObjectCheck]):
    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background
        self._unreadable: set[ClusterAccess] = set()
        """Clusters whose last read failed. The next may take seconds, so it is done in the background."""

    def advance(self, check: ObjectCheck, step: Step) -> Progress[CheckStatus]:
        if check.fleet is None:
            return super().advance(check, step)
        if not isinstance(status := with_clusters(check.fleet, step), CheckStatus):
            return without_clusters(step, status, check.timeout)
        step, key = replace(step, status=status), (step.run.name, check.name, "")
        if not any(entry.access in self._unreadable for entry in status.clusters):
            self._background.forget(key)
            return super().advance(check, step)
        return self._background.step(key, status, partial(self._advance_apart, check, step), step.now)

    def _advance_apart(self, check: ObjectCheck, step: Step) -> Progress[CheckStatus]:
        try:
            return super().advance(check, step)
        except Exception:  # another cluster can answer anything, and that must not end this process
            log.exception("a look at other clusters failed")
            return Progress(step.status, POLL)

    def prune(self, runs: list[GateRun]) -> None:
        self._background.keep_only({run.name for run in runs if not run.status.result.final})

    def look(self, check: ObjectCheck, step: Step) -> tuple[Outcome, Step, tuple[Selection, ...]]:
        if check.fleet is None:
            return super().look(check, step)
        entries = step.status.clusters
        clusters = [remote(entry) for entry in entries if not entry.skipped]
        outcomes = check.judge_clusters(clusters, step.variables, step.context)
        for cluster in clusters:
            if outcomes[cluster.name].blocked:
                self._unreadable.add(cluster.access)
            else:
                self._unreadable.discard(cluster.access)
        over = step.begin(check.timeout).seconds_left <= 0
        entries = [
            entry if entry.skipped else trimmed(_noted(entry, outcomes[entry.name], over=over), step.run)
            for entry in entries
        ]
        # Setting up a watch in a cluster that does not answer would hold up the run.
        watch = tuple(
            replace(selection, cluster=cluster)
            for cluster in clusters
            if not outcomes[cluster.name].blocked
            for selection in check.watched(in_cluster(step.variables, cluster.name))
        )
        return worst(outcomes), step.with_status(clusters=entries), watch

    def preflight(self, check: ObjectCheck, probe: Probe) -> Iterator[Fault]:
        if check.fleet:
            yield from faults_in_fleet(check, probe, partial(_why_unreadable, check))
        else:
            yield from ((IN_CLUSTER, fault) for fault in _why_unreadable(check, None, probe))
        if (source := check.source.metric_source) and (fault := probe.why_unqueryable(source)):
            yield IN_CLUSTER, fault


def _noted(entry: ClusterStatus, outcome: Outcome, *, over: bool) -> ClusterStatus:
    """How the latest look went. A cluster that passes is looked at again, because all must pass at the same look."""
    unless_passed = result_of(outcome) if over else Result.RUNNING
    return entry.replace(result=Result.PASSED if outcome.admits else unless_passed, message=outcome.message)


def _why_unreadable(check: ObjectCheck, cluster: RemoteCluster | None, probe: Probe) -> Iterator[str]:
    if check.selection is None:
        return
    source, literal = check.source, check.selection.is_literal
    name = source.resource_name if literal(source.resource_name) else "any"
    for namespace in [source.namespace] if literal(source.namespace) else probe.namespaces:
        selection = Selection(
            source.group, source.kind, source.version, namespace=namespace, name=name, cluster=cluster
        )
        if fault := probe.why_unreadable(selection, may_be_unserved=source.when_empty == "Pass"):
            yield fault
