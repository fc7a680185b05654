"""Who may have a live Job. An object that a check has created and is waiting for counts as one.

Jobs that a request waits for go first, and the others never take the last place. Within each of the two, policies take
turns, and within a policy, namespaces do. A namespace's Gates take one turn together, and have a share of the places.
"""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, RunSubject
from webhook.kube.shares import team_share, within_share

_Party = PolicyRef | tuple[PolicyRef, str]
"""What takes turns: a GatePolicy and then a namespace within it, or a team and then one of its Gates."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Ticket:
    awaited: bool
    parties: tuple[_Party, ...]
    subject: RunSubject
    asked_at: datetime

    @classmethod
    def of(cls, run: GateRun) -> Self:
        parties = run.policy.owner, (run.policy, run.spec.target.namespace)
        return cls(awaited=run.spec.phase.gates, parties=parties, subject=run.subject, asked_at=run.spec.asked_at)

    @property
    def team(self) -> str:
        return self.subject[0].namespace

    @property
    def lane(self) -> tuple[RunSubject, bool]:
        """Each has one live Job at most. A smoke test of the last deploy does not hold up the next one."""
        return self.subject, self.awaited


class JobQueue:
    """Kept in memory. A new leader rebuilds it from the runs' status with `occupy`."""

    def __init__(self, limit: int, wake: Callable[[str], None]) -> None:
        self._limit = limit
        self._limit_afterwards = max(1, limit - 1)
        self._wake = wake
        self._live: dict[str, _Ticket] = {}
        self._waiting: dict[str, _Ticket] = {}
        self._last_turn: dict[_Party, int] = {}
        self._turn = 0
        self._lock = threading.Lock()

    def another(self) -> "JobQueue":
        """An empty one with the same limit."""
        return JobQueue(self._limit, self._wake)

    def sizes(self) -> dict[str, int]:
        return {"live": len(self._live), "queued": len(self._waiting)}

    def occupy(self, run: GateRun) -> None:
        with self._lock:
            self._waiting.pop(run.name, None)
            self._live[run.name] = _Ticket.of(run)

    def request(self, run: GateRun) -> str | None:
        """None if the run may start its Job. Otherwise what it waits for; it is woken when its turn comes."""
        with self._lock:
            if run.name not in self._live:
                self._waiting[run.name] = ticket = _Ticket.of(run)
                self._grant()
            if run.name in self._live:
                return None
            if rival := next((name for name, other in self._live.items() if other.lane == ticket.lane), None):
                return f"queued behind run {rival}, which has a Job for the same policy and target"
            if len(self._live) < self._limit and not self._within_share(ticket):
                return (
                    f"queued: the Gates of one namespace may have {team_share(self._limit)} of the {self._limit} Jobs "
                    "that run at once, and some places are kept for GatePolicies and for Jobs that a request waits for"
                )
            kept = ", and one place is kept for a Job that a request waits for" if len(self._live) < self._limit else ""
            return f"queued: at most {self._limit} Jobs run at once{kept}"

    def leave(self, name: str) -> None:
        with self._lock:
            self._waiting.pop(name, None)
            if self._live.pop(name, None):
                self._grant()
            if not self._waiting and not self._live:
                self._last_turn.clear()

    def _grant(self) -> None:
        while len(self._live) < self._limit and (name := self._next()):
            self._live[name] = ticket = self._waiting.pop(name)
            self._turn += 1
            self._last_turn.update(dict.fromkeys(ticket.parties, self._turn))
            self._wake(name)

    def _within_share(self, ticket: _Ticket) -> bool:
        if not ticket.team:
            return True
        live = self._live.values()
        afterwards = sum(other.team == ticket.team and not other.awaited for other in live)
        has_room = ticket.awaited or afterwards < max(1, team_share(self._limit) - 1)
        return has_room and within_share(ticket.team, (other.team for other in live), self._limit)

    def _next(self) -> str | None:
        live = self._live.values()
        busy = {ticket.lane for ticket in live}
        share = Counter(party for ticket in live for party in ticket.parties)
        room_afterwards = sum(not ticket.awaited for ticket in live) < self._limit_afterwards

        def place(name: str) -> tuple[bool, list[tuple[int, int]], datetime, str]:
            ticket = self._waiting[name]
            turns = [(share[party], self._last_turn.get(party, 0)) for party in ticket.parties]
            return not ticket.awaited, turns, ticket.asked_at, name

        eligible = (
            name
            for name, ticket in self._waiting.items()
            if (ticket.awaited or room_afterwards) and ticket.lane not in busy and self._within_share(ticket)
        )
        return min(eligible, key=place, default=None)
