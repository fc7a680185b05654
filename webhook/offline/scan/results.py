"""What a scan has found. It keeps counts and findings, and no object."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from webhook.api.reference import PolicyRef
from webhook.api.run import Target
from webhook.policy.request import Operation


class Result(StrEnum):
    """Worst first."""

    DENIED = "Denied"
    HELD = "Held"
    """A check with a `timeout` fails, so a request would wait, and be denied unless that changes."""
    UNKNOWN = "Unknown"
    """Something could not be read from here. The webhook has other rights and another network."""
    WAIVED = "Waived"
    NOT_RUN = "NotRun"
    SKIPPED = "Skipped"
    PASSED = "Passed"

    @property
    def stops(self) -> bool:
        return self in (Result.DENIED, Result.HELD)


RANKS = {result: rank for rank, result in enumerate(Result)}


def worst(results: Iterable[Result]) -> Result:
    return min(results, key=RANKS.__getitem__, default=Result.PASSED)


@dataclass(frozen=True, slots=True)
class Item:
    """What one policy, or one of its checks, has to say of an object. A pass has no item."""

    result: Result
    target: Target
    policy: PolicyRef
    check: str
    message: str
    """Continues `policy P, check C `."""

    @property
    def sentence(self) -> str:
        return f"policy {self.policy}{f', check {self.check}' if self.check else ''} {self.message}"


@dataclass
class Scan:
    operation: Operation
    namespace: str
    """Empty for the whole cluster."""
    now: datetime
    items: list[Item] = field(default_factory=list)
    counts: dict[tuple[PolicyRef, str], Counter[Result]] = field(default_factory=lambda: defaultdict(Counter))
    """By policy and namespace. Each object counts once for a policy, under its worst result."""
    objects: dict[str, Result] = field(default_factory=dict)
    """Each object's worst result under any policy, by UID."""
    unread: list[str] = field(default_factory=list)
    """Policies and objects that could not be read, each with the reason."""
    notes: list[str] = field(default_factory=list)

    def add(self, policy: PolicyRef, namespace: str, uid: str, items: Sequence[Item]) -> None:
        result = worst(item.result for item in items)
        self.items += items
        self.counts[policy, namespace][result] += 1
        self.objects[uid] = worst((result, self.objects.get(uid, result)))

    @property
    def denied(self) -> int:
        """How many objects would be denied or held."""
        return sum(result.stops for result in self.objects.values())

    @property
    def complete(self) -> bool:
        return not self.unread and all(item.result is not Result.UNKNOWN for item in self.items)

    def sorted_items(self) -> list[Item]:
        """By object. One object's items keep the order of its policies' checks."""
        return sorted(
            self.items, key=lambda it: (it.target.own_namespace, it.target.kind, it.target.group, it.target.name)
        )

    def summary(self) -> list[tuple[PolicyRef, str, Counter[Result]]]:
        rows = ((policy, namespace, counts) for (policy, namespace), counts in self.counts.items())
        return sorted(rows, key=lambda row: (row[0].namespace, row[0].name, row[1]))
