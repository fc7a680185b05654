"""The webhook's watch of runs, and its only writes to them: creating them, and notes in their `spec`."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

from webhook.admission.decision import RunUpdate
from webhook.api.reference import PolicyRef
from webhook.api.run import MAX_UNFINISHED_RECORDS, MAX_UNFINISHED_RUNS, GateRun, Phase, RunSubject
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.index import Index
from webhook.kube.informer import Informer
from webhook.kube.resources import RUNS
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json
from webhook.meta.times import format_microtime
from webhook.runs.lookup import RunSummary
from webhook.server.batches import PatchBatches

_RENEW_RECORD_AFTER = timedelta(seconds=60)
_WRITES_AT_ONCE = 8

T = TypeVar("T")
_Pool = tuple[PolicyRef, str, Phase | None]
"""The runs in a namespace of one GatePolicy, or of all its Gates. Those that no request waits for are counted apart,
so that they shut no gate."""


class TooManyRunsError(Exception):
    def __init__(self, pool: _Pool) -> None:
        where = f"namespace {pool[1]}" if pool[1] else "cluster-scoped objects"
        there = "would be more than" if pool[2] else "are already"
        super().__init__(f"there {there} {_limit(pool):,} unfinished runs for {where}")


class RunClient:
    """Also the RunIndex. Every write raises ApiError."""

    def __init__(self, client: Client, changed: Callable[[str], None]) -> None:
        self._client = client
        self._changed = changed
        self._creating: list[tuple[_Pool, str]] = []
        self._lock = threading.Lock()
        self._batches = PatchBatches(self._patch)
        self.informer = Informer(client, RUNS, lambda obj, _: RunSummary.of(GateRun.model_validate(obj)))
        self._by_key = Index(self.informer, lambda run: run.spec.key)
        self._by_subject = Index(self.informer, lambda run: run.subject)
        self._unfinished = Index(self.informer, lambda run: None if _is_settled(run) else _pool(run))
        self.informer.listen(self._on_change)

    def newest_attempt(self, key: str) -> int | None:
        attempts = (run.spec.attempt for run in self._by_key.get(key))
        return max(attempts, default=0) if self.informer.healthy else None

    def history(self, subject: RunSubject) -> list[RunSummary] | None:
        return self._by_subject.get(subject) if self.informer.healthy else None

    def start(self, runs: Sequence[GateRun], deadline: Deadline) -> None:
        """The name is the lock: whoever loses the race has joined the winner's run. Raises TooManyRunsError."""

        def create(run: GateRun) -> None:
            try:
                self.informer.remember(self._client.create(RUNS, run.to_manifest(), timeout=deadline.seconds_left))
            except ApiError as error:
                if not error.conflict:
                    raise
                if run.spec.senders:  # the winner's run must know that this user sent the request too
                    self.update([RunUpdate(run.name, {"senders": run.spec.to_json()["senders"]})], deadline)

        if runs:
            with self._room_for(runs):
                _write_all(create, runs)

    def update(self, updates: Sequence[RunUpdate], deadline: Deadline) -> None:
        def patch(update: RunUpdate) -> None:
            if version := update.resource_version:
                self._patch(update.name, {"metadata": {"resourceVersion": version}, "spec": update.spec}, deadline)
            else:
                self._batches.patch(update.name, {"spec": update.spec}, deadline)

        _write_all(patch, updates)

    def record(self, runs: Sequence[GateRun], now: datetime, deadline: Deadline) -> None:
        """Creates the runs after a delete, or notes that their delete is still being tried. Raises TooManyRunsError."""
        self.start([run for run in runs if run.metadata.resource_version is None], deadline)
        old = [run for run in runs if now - run.spec.asked_at > _RENEW_RECORD_AFTER]
        renewal = {"askedAt": format_microtime(now)}
        self.update([RunUpdate(run.name, renewal, run.metadata.resource_version) for run in old], deadline)

    def _patch(self, name: str, changes: Json, deadline: Deadline) -> None:
        self.informer.remember(self._client.patch(RUNS, "", name, changes, timeout=deadline.seconds_left))

    @contextmanager
    def _room_for(self, runs: Sequence[GateRun]) -> Iterator[None]:
        wanted = [(_pool(RunSummary.of(run)), run.name) for run in runs]
        with self._lock:
            unfinished = {(pool, run.name) for pool in dict(wanted) for run in self._unfinished.get(pool)}
            sizes = Counter(pool for pool, _ in unfinished.union(self._creating, wanted))
            for pool, _ in set(wanted) - unfinished:
                if sizes[pool] > _limit(pool):
                    raise TooManyRunsError(pool)
            self._creating += wanted
        try:
            yield
        finally:
            with self._lock:
                for entry in wanted:
                    self._creating.remove(entry)

    def _on_change(self, old: RunSummary | None, new: RunSummary | None) -> None:
        if (run := new or old) and (new is None or (_is_settled(new) and not (old and _is_settled(old)))):
            self._changed(run.spec.key)


def _write_all(write: Callable[[T], None], items: Sequence[T]) -> None:
    """Several at once, because one Namespace can need a thousand."""
    if items:
        with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
            list(pool.map(write, items))


def _is_settled(run: RunSummary) -> bool:
    return run.result.final or run.spec.revoked or run.spec.superseded_at is not None


def _pool(run: RunSummary) -> _Pool:
    return run.subject[0].owner, run.spec.target.namespace, None if run.spec.phase.gates else run.spec.phase


def _limit(pool: _Pool) -> int:
    return MAX_UNFINISHED_RECORDS if pool[2] is Phase.POST_DELETE else MAX_UNFINISHED_RUNS
