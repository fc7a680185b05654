"""What checks are judged with: the environment, and one moment's view of the world."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol, TypeVar

from webhook.api.check import MetricSource
from webhook.api.reference import PolicyRef
from webhook.endpoints import Answer, Call
from webhook.kube.errors import ReadError
from webhook.kube.selection import ConfinedReader, Reader, Selection, confined
from webhook.languages.health import HealthRules
from webhook.languages.lua import LuaPool
from webhook.meta.clock import Deadline
from webhook.meta.objects import GroupKind, Json

T = TypeVar("T")
Variables = Mapping[str, Any]

OUT_OF_TIME = "the time for this request ran out"


class Metrics(Protocol):
    def query(self, source: MetricSource, name: str, promql: str, timeout: float) -> list[float]:
        """The value of each series of the instant query called `name`. Raises ReadError."""


class Endpoints(Protocol):
    def send(self, call: Call, timeout: float) -> Answer:
        """Raises ReadError."""


class Cache(Protocol):
    def passes(self, check_digest: str, selection: Selection, variables: Variables, context: "Context") -> bool:
        """Whether a fresh copy of the objects passes the check. False says nothing: they must be read live."""


class Accounts(Protocol):
    """What a Gate does as its account, besides selecting objects."""

    def metrics(self, gate: PolicyRef) -> Metrics: ...

    def endpoints(self, gate: PolicyRef) -> Endpoints: ...

    def require_get(self, selection: Selection, timeout: float) -> None:
        """Raises ReadError unless the account may get objects of that kind."""


@dataclass(frozen=True, slots=True)
class Environment:
    reader: Reader
    metrics: Metrics
    lua: LuaPool
    health: HealthRules
    cache: Cache | None = None
    """Only the webhook has one."""
    accounts: Accounts | None = None
    """None offline, where there is no RBAC."""
    endpoints: Endpoints | None = None

    def of(self, policy: PolicyRef) -> "Environment":
        """What that policy's checks are judged with. The cache is filled as Holdfast, so a Gate gets none."""
        if not policy.namespace:
            return self
        own = replace(self, reader=ConfinedReader(self.reader, policy), cache=None)
        if self.accounts is None:
            return own
        return replace(own, metrics=self.accounts.metrics(policy), endpoints=self.accounts.endpoints(policy))


_Selected = dict[Selection, Sequence[Json] | ReadError]


class Context:
    """Lasts for one decision. Each selection is read once, so that all of its checks see the same objects."""

    def __init__(self, environment: Environment, now: datetime, deadline: Deadline) -> None:
        self.environment = environment
        self.now = now
        self.deadline = deadline
        self.policy: PolicyRef | None = None
        """Whose checks are being judged. Shared workers are divided by it."""
        self._unconfined: Context | None = None
        self._selected: _Selected = {}
        self._gates: dict[PolicyRef, tuple[Environment, _Selected]] = {}
        self._permitted: dict[Selection, ReadError | None] = {}
        self._definitions: dict[Selection, Json | ReadError | None] = {}
        self._last_calls: dict[tuple[PolicyRef | None, str], tuple[Call, Answer | ReadError]] = {}

    def for_policy(self, policy: PolicyRef) -> "Context":
        """The same moment, on behalf of one policy. GatePolicies share their reads, and each Gate has its own."""
        if policy is self.policy:
            return self
        base = self.as_holdfast
        context = object.__new__(Context)  # a shallow copy, which is quicker than copy.copy
        vars(context).update(vars(base))
        context.policy = policy
        if policy.namespace:
            if policy not in self._gates:
                self._gates[policy] = base.environment.of(policy), {}
            context.environment, context._selected = self._gates[policy]
            context._unconfined = base
        return context

    @property
    def as_holdfast(self) -> "Context":
        """For Holdfast's own bookkeeping, such as its runs. No rule, template or script may see what this reads."""
        return self._unconfined or self

    def require_get(self, kind: GroupKind) -> None:
        """A review shows a Gate an object that it has not read. Raises ReadError unless it could have."""
        if self.policy and self.policy.namespace and (accounts := self.environment.accounts):
            self._once(accounts.require_get, confined(Selection(*kind), self.policy.owner), self._permitted)

    @property
    def out_of_time(self) -> bool:
        return self.deadline.passed

    def seconds_left(self) -> float:
        """Raises ReadError if there are none."""
        if left := self.deadline.seconds_left:
            return left
        raise ReadError(OUT_OF_TIME)

    def select(self, selection: Selection) -> Sequence[Json]:
        """Raises ReadError."""
        return self._once(self.environment.reader.select, selection, self._selected)

    def definition(self, selection: Selection) -> Json | None:
        """The CustomResourceDefinition of the selection's kind, if it has one. Raises ReadError."""
        return self._once(self.environment.reader.definition, selection, self._definitions)

    def send(self, call: Call) -> Answer:
        """The objects in a Namespace that fill in the same call share its answer. Raises ReadError."""
        assert self.environment.endpoints
        # Only each check's last one is kept, because answers can be large.
        last, answer = self._last_calls.get((self.policy, call.check), (None, None))
        if answer is None or call != last:
            try:
                answer = self.environment.endpoints.send(call, self.seconds_left())
            except ReadError as error:
                answer = copy.copy(error)
            self._last_calls[self.policy, call.check] = call, answer
        if isinstance(answer, ReadError):
            raise copy.copy(answer)
        return answer

    def _once(
        self, read: Callable[[Selection, float], T], selection: Selection, known: dict[Selection, T | ReadError]
    ) -> T:
        if selection not in known:
            try:
                known[selection] = read(selection, self.seconds_left())
            except ReadError as error:
                # A copy has no traceback, whose frames would keep all that was read until the next garbage collection.
                known[selection] = copy.copy(error)
        if isinstance(found := known[selection], ReadError):
            raise copy.copy(found)
        return found
