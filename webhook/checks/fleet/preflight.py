"""Tries each cluster that a check is known to need, before a request depends on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from webhook.checks.check import CompiledCheck, Fault, Probe
from webhook.checks.fleet.template import MAX_CLUSTERS, Fleet, in_cluster
from webhook.checks.fleet.threads import side_by_side
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.reader import explain_remote
from webhook.kube.selection import IN_CLUSTER
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import own_namespace


def faults_in_fleet(
    check: CompiledCheck, probe: Probe, faults: Callable[[RemoteCluster, Probe], Iterable[str]]
) -> Iterator[Fault]:
    """`faults` tries one cluster, and may raise ReadError or ApiError."""
    fleet = check.fleet
    assert fleet
    known: dict[RemoteCluster, tuple[str, ...]] = {}
    try:
        known = dict.fromkeys(fleet.always_listed(), probe.namespaces)
        if (selected := fleet.always_selected(probe.select)) is not None:
            probe.note_selected(cluster.name for cluster in selected)
            known |= dict.fromkeys(selected, probe.namespaces)
            inventory = fleet.inventory({"target": {}})
            if not known:
                yield IN_CLUSTER, fleet.why_empty({"target": {}})
            # The webhook judges a selection itself, so it needs the inventory too.
            if inventory and not check.remembered and (fault := probe.why_unreadable(inventory, may_be_unserved=False)):
                yield IN_CLUSTER, fault
    except (EvaluationError, ReadError) as error:
        yield IN_CLUSTER, f"cannot select clusters: {error}"
    known = _clusters_of_targets(fleet, probe) | known

    def attempt(cluster: RemoteCluster) -> list[str]:
        with suppress(EvaluationError):  # its `when` may need a request
            if fleet.skips(in_cluster({}, cluster.name)):
                return []
        try:
            return list(faults(cluster, probe.of_cluster(cluster.name, known[cluster])))
        except ReadError as error:
            return [str(error)]
        except ApiError as error:
            return [str(explain_remote(error))]

    due = [cluster for cluster in known if probe.is_due(cluster.name)][:MAX_CLUSTERS]
    for cluster, texts in zip(due, side_by_side(attempt, due), strict=True):
        yield from ((cluster.name, text) for text in texts)


def _clusters_of_targets(fleet: Fleet, probe: Probe) -> dict[RemoteCluster, tuple[str, ...]]:
    """Where the targets stand for clusters, the templates can be filled in for each before any request."""
    found: dict[RemoteCluster, tuple[str, ...]] = {}
    if fleet.choice_reads and all(path[0] == "target" for path in fleet.choice_reads):
        for target in probe.cluster_targets()[:MAX_CLUSTERS]:
            with suppress(EvaluationError, ReadError):  # a request for it will be told
                found |= dict.fromkeys(fleet.choose({"target": target}, probe.select), (own_namespace(target),))
    return found
