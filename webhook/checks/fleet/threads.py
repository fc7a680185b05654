"""Work in several clusters at once, so that one that hangs delays no other. A thread lasts as long as its work."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from webhook.checks.step import POLL, EitherStatus, Progress

T = TypeVar("T")
R = TypeVar("R")
Spawn = Callable[[Callable[[], None]], None]
Key = tuple[str, str, str]
"""The names of a run, a check and a cluster. The last is empty for a step of the whole check."""


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(max(1, len(items)), "cluster") as pool:
        return list(pool.map(work, items))


def in_new_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="cluster", daemon=True).start()


@dataclass(frozen=True, slots=True)
class _Attempt:
    given: tuple[object, object]
    """The entry that it started from, and the purpose of the work."""
    began: datetime
    future: Future[Progress[Any]]


class Background:
    """Takes the steps in other clusters, while the run's worker only collects what came of them.

    An entry has one step under way at most, so a Job is never cleaned up while it is being created. A result counts
    only for the entry that it started from, and is offered until it has been saved.
    """

    def __init__(self, wake: Callable[[str], None], spawn: Spawn = in_new_thread) -> None:
        self._wake = wake
        self._spawn = spawn
        self._attempts: dict[Key, _Attempt] = {}
        self._lock = threading.Lock()

    def step(
        self,
        key: Key,
        entry: EitherStatus,
        work: Callable[[], Progress[EitherStatus]],
        now: datetime,
        *,
        purpose: object = None,
    ) -> Progress[EitherStatus]:
        """What came of `work`, or the entry as it is. The run is woken when there is more to tell."""
        attempt = self._attempts.get(key)
        if attempt is None or (attempt.future.done() and not _stands(attempt, (entry, purpose), now)):
            with self._lock:
                attempt = self._attempts[key] = _Attempt((entry, purpose), now, Future())
            future = attempt.future
            self._spawn(lambda: self._carry_out(work, future, key[0]))
        if not attempt.future.done() or attempt.given != (entry, purpose):
            return Progress(entry, POLL)
        return Progress(attempt.future.result().status, max(0.0, (_due(attempt) - now).total_seconds()))

    def forget(self, key: Key) -> None:
        """For a step that is taken by other means, so that an earlier result is never offered."""
        with self._lock:
            self._attempts.pop(key, None)

    def keep_only(self, runs: Collection[str]) -> None:
        with self._lock:
            kept = self._attempts.items()
            self._attempts = {key: attempt for key, attempt in kept if key[0] in runs or not attempt.future.done()}

    def _carry_out(self, work: Callable[[], Progress[Any]], future: Future[Progress[Any]], run: str) -> None:
        future.set_result(work())
        self._wake(run)


def _due(attempt: _Attempt) -> datetime:
    delay = attempt.future.result().requeue_after
    return attempt.began + timedelta(seconds=POLL if delay is None else delay)


def _stands(attempt: _Attempt, given: tuple[object, object], now: datetime) -> bool:
    return attempt.given == given and (attempt.future.result().status != given[0] or now < _due(attempt))
