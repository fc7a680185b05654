"""A bound on the reviews that are decided at once.

Without one, a burst slows every review until all of them run out of time, each keeping its seat in the API server.
The bound is for each policy, so that one with a slow check delays no other. A namespace's Gates share one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Semaphore
from typing import NamedTuple

from webhook.api.reference import PolicyRef

AT_ONCE = 16
MAX_IN_TEAM_LANE = 128
"""With those that wait. Each occupies a thread, and twenty Gates turn one request into twenty reviews."""
_MAX_LANES = 4096


class TeamLane(NamedTuple):
    """Reviews in a namespace that has Gates. A GatePolicy's may judge those too, and so are counted apart as well."""

    owner: PolicyRef
    namespace: str
    is_namespace: bool
    """An admin's delete of the Namespace does not queue behind what the team sends."""


class ConcurrencyLimiter:
    def __init__(self) -> None:
        self._free = lru_cache(_MAX_LANES)(lambda _: Semaphore(AT_ONCE))
        self._room = lru_cache(_MAX_LANES)(lambda _: Semaphore(MAX_IN_TEAM_LANE))

    @contextmanager
    def take(self, lane: PolicyRef | TeamLane, patience: float) -> Iterator[bool]:
        """Whether there was room within `patience` seconds."""
        free = self._free(lane)
        room = self._room(lane) if isinstance(lane, TeamLane) else None
        if room and not room.acquire(blocking=False):
            yield False
            return
        taken = free.acquire(timeout=max(0, patience))
        try:
            yield taken
        finally:
            if taken:
                free.release()
            if room:
                room.release()
