"""Each other cluster has a queue of its own, so that Jobs which are stuck in one take no place anywhere else."""

import threading
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from webhook.api.run import ClusterStatus, GateRun
from webhook.checks.creating import STOP_WITHIN
from webhook.checks.queue import JobQueue

_Cluster = tuple[str, str]
"""The namespace and name of its Secret, since checks may call one cluster by different names."""


def has_place(entry: ClusterStatus, now: datetime | None = None) -> bool:
    """True from its turn until what it created has stopped. With `now`, it waits at most STOP_WITHIN for that."""
    if not entry.result.final:
        return bool(entry.reached and entry.deadline)
    return entry.active and not (now and entry.finished_at and now > entry.finished_at + STOP_WITHIN)


def wants_place(entry: ClusterStatus) -> bool:
    return entry.reached and not (entry.deadline or entry.result.final)


class Places:
    def __init__(self, new_queue: Callable[[], JobQueue]) -> None:
        self._queues: dict[_Cluster, JobQueue] = defaultdict(new_queue)
        self._joined: dict[str, set[_Cluster]] = defaultdict(set)
        self._lock = threading.Lock()

    def occupy(self, run: GateRun) -> None:
        with self._lock:
            for cluster in _clusters(run, has_place):
                self._joined[run.name].add(cluster)
                self._queues[cluster].occupy(run)

    def request(self, run: GateRun, entry: ClusterStatus) -> str | None:
        """None if it is the run's turn there. Otherwise what it waits for."""
        with self._lock:
            self._joined[run.name].add(_cluster(entry))
            return self._queues[_cluster(entry)].request(run)

    def withdraw(self, run: GateRun, entry: ClusterStatus) -> None:
        """Leaves the queue of a cluster where the entry cannot start yet, unless the run has a place in use there."""
        if _cluster(entry) in self._joined.get(run.name, ()) and _cluster(entry) not in _clusters(run, has_place):
            self._leave(run.name, lambda cluster: cluster == _cluster(entry))

    def settle(self, run: GateRun, now: datetime | None = None) -> None:
        """Gives up the places that the run, as it is saved, no longer needs."""
        needed = _clusters(run, lambda entry: has_place(entry, now) or wants_place(entry))
        self._leave(run.name, lambda cluster: cluster not in needed)

    def leave(self, run_name: str) -> None:
        self._leave(run_name, lambda _: True)

    def _leave(self, run_name: str, which: Callable[[_Cluster], bool]) -> None:
        with self._lock:
            joined = self._joined.pop(run_name, set())
            for cluster in list(filter(which, joined)):
                joined.remove(cluster)
                self._queues[cluster].leave(run_name)
                if not any(self._queues[cluster].sizes().values()):
                    del self._queues[cluster]
            if joined:
                self._joined[run_name] = joined


def _cluster(entry: ClusterStatus) -> _Cluster:
    return entry.access.namespace, entry.access.secret


def _clusters(run: GateRun, which: Callable[[ClusterStatus], bool]) -> set[_Cluster]:
    return {_cluster(entry) for check in run.status.checks for entry in check.clusters if which(entry)}
