"""The protocol that every kind of check implements. `kinds.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

from webhook.api.base import SecretRef
from webhook.api.check import Check, MetricSource
from webhook.api.reference import PolicyRef
from webhook.api.run import CheckStatus, GateRun, Phase, Result
from webhook.checks.context import Context, Variables
from webhook.checks.fleet.template import Fleet, reads_cluster
from webhook.checks.location import Location
from webhook.checks.outcome import SKIPPED, Outcome, State, errored
from webhook.checks.queue import JobQueue
from webhook.checks.shape import check_common_fields, written_fields
from webhook.checks.step import Progress, Step
from webhook.kube.selection import Selection
from webhook.languages.cel import VARIABLES, Definition, Expression, FieldPath
from webhook.languages.errors import EvaluationError, require_read
from webhook.meta.digest import digest
from webhook.meta.objects import GroupKind, Json

if TYPE_CHECKING:
    from webhook.kube.client import Client

TIMEOUT_AFTERWARDS = timedelta(minutes=5)
"""How long a check waits by default after a deploy or a delete."""


class CompiledCheck(ABC):
    """One check, compiled once and then used from any thread. It is usable only if it reported no problem."""

    field: ClassVar[str | None] = None
    """The field that makes a check one of this kind. None for the kind that a check is by default."""
    noun: ClassVar[str] = "check"
    """What messages call one."""
    remembered: ClassVar[bool] = False
    """It is carried out once, in a run, which keeps its outcome. Any other check is judged anew for each request."""
    asks_people: ClassVar[bool] = False
    """Its run records who sent the request and what that changes. No rollback skips it, and no run inherits it."""
    grace: ClassVar[timedelta] = timedelta()
    """How long a release may go on after a member of it has passed this check, if the check then fails."""

    waivable: bool = True
    side_effect = ""
    """What judging it would do that a dry run must not, such as `send a POST`."""
    timeout: timedelta
    """How long it may take in a run."""
    stable_for = timedelta()
    """How long it must keep passing in a run. It is judged anew for each request as well."""
    leaves: GroupKind | None = None
    """The kind of the object that stays behind after each run, if one does."""
    input_reads: frozenset[FieldPath]
    """What it reads of the request's variables, and so what a run must store."""
    rule_reads: frozenset[FieldPath] = frozenset()
    """The part of that which its rules decide by."""

    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        check_common_fields(check, phase, location)
        self.source = check
        self.name = check.name
        self._location = location
        when = None if check.when is None else location.at("when").compile(Expression, check.when, location.scope)
        by_cluster = when is not None and reads_cluster(when.reads)
        self.when = None if by_cluster else when
        self.fleet = Fleet(check, when if by_cluster else None, location) if check.has_clusters else None
        """Its other clusters, if it has any."""

    @property
    def variables_read(self) -> list[Definition]:
        """Complete only once all of the check has been compiled."""
        return self._location.variables_read()

    @cached_property
    def digest(self) -> str:
        # Without defaults, so that a release that adds a field changes no digest.
        return digest(written_fields(self.source), *map(_identity, self.variables_read))

    @property
    def takes_time(self) -> bool:
        return self.remembered or bool(self.timeout)

    @property
    def needs_run(self) -> bool:
        """Whether only a run can pass it."""
        return self.remembered or bool(self.stable_for)

    @property
    def needs_pod_template(self) -> bool:
        """Whether it can run only for a target that has one."""
        return False

    @property
    def uses_rights(self) -> bool:
        """Whether it reads or runs anything, which a Gate does as its account."""
        return bool(self.field or self.source.kind or self.source.metric_source)

    def may_fail_within_grace(self, now: datetime) -> bool:
        """Whether a check that passes now may fail within `grace`. If not, no run has to record the pass."""
        return True

    def precondition(self, variables: Variables) -> Outcome | None:
        """The outcome if `when` settles it, or if an input that it needs could not be read."""
        try:
            if self.when and not self.when.holds(variables):
                return SKIPPED
        except EvaluationError as error:
            return errored(error.within("when"))
        return self.why_unread(variables)

    def why_unread(self, variables: Variables) -> Outcome | None:
        try:
            require_read(variables, {path[0] for path in self.input_reads})
        except EvaluationError as error:
            return errored(error)
        return None

    @abstractmethod
    def filled(self, variables: Variables) -> Json:
        """Everything that templates put into it. It is part of a run's key. Raises EvaluationError."""

    def judge(self, variables: Variables, context: Context) -> Outcome:
        """The outcome at this moment. A remembered kind keeps this default, because only a run can tell."""
        return Outcome(State.PENDING)

    def why_futile(self, namespace: str, variables: Variables, context: Context) -> Outcome | None:
        """The outcome if no pass could be worth anything, because this Namespace is what is being deleted."""
        return None

    def awaited(self, run: GateRun, sender: str, context: Context) -> str:
        """What people have yet to do for it in that run. A request is not held for that. Raises ReadError."""
        return ""

    def why_not_for(self, status: CheckStatus, sender: str) -> str:
        """Why its pass does not admit this user's request, although it admits others'."""
        return ""

    @staticmethod
    def created(run: GateRun, status: CheckStatus, obj: Json) -> bool:
        """Whether the check that has this status made the object, or, if that has no UID, is about to."""
        return False


def _identity(definition: Definition) -> tuple[str, str]:
    """A variable's part of a digest. It has no `variables.` prefix, because stored digests have none."""
    return definition.name if definition.root == VARIABLES else str(definition), definition.source


class Probe(Protocol):
    """Tries what a policy's checks will need, before a request depends on it."""

    @property
    def policy(self) -> PolicyRef: ...

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Some of the namespaces that the policy matches, or one empty name if it lists none."""

    @property
    def thorough(self) -> bool:
        """Whether dry runs may be made. At rest only reads are."""

    @property
    def cluster(self) -> str:
        """The name of the cluster that is being tried."""

    def of_cluster(self, name: str, namespaces: tuple[str, ...]) -> "Probe": ...

    def is_due(self, cluster: str) -> bool:
        """False for one that was in order a moment ago."""

    def select(self, selection: Selection) -> Sequence[Json]:
        """Raises ReadError."""

    def cluster_targets(self) -> list[Json]:
        """Those of the policy's targets that stand for a cluster."""

    def note_selected(self, clusters: Iterable[str]) -> None:
        """For `status.matchingClusters`."""

    def why_unreadable(self, selection: Selection, *, may_be_unserved: bool) -> str | None: ...

    def why_no_secret(self, ref: SecretRef) -> str | None: ...

    def why_unqueryable(self, source: MetricSource) -> str | None: ...


Fault = tuple[str, str]
"""A cluster's name, and what keeps a check from running there."""

CheckT = TypeVar("CheckT", bound=CompiledCheck)


class Runner(ABC, Generic[CheckT]):
    """Takes one kind's checks through a run. The caller saves each new status before asking for the next step."""

    @abstractmethod
    def advance(self, check: CheckT, step: Step) -> Progress[CheckStatus]: ...

    def preflight(self, check: CheckT, probe: Probe) -> Iterator[Fault]:
        """What would keep the check from running. Raises ApiError if that cannot be told for now."""
        return iter(())

    def clean_up(self, run: GateRun, status: CheckStatus, now: datetime, *, keep: bool) -> Progress[CheckStatus]:
        """Removes what a check that has ended left behind. Without `keep`, also what was to be kept for a while."""
        return Progress(status)

    def start(self, runs: list[GateRun]) -> None:
        """Called once when the controller begins to lead, with every stored run."""

    def prune(self, runs: list[GateRun]) -> None:
        """Called now and then with every stored run, to remove what belongs to none. Raises ApiError."""

    def saved(self, before: GateRun, after: GateRun) -> None:
        """Called when a run's status has been stored."""

    def release(self, run_name: str) -> None:
        """Called when a run is over, is gone, or waits for something else, to give up its place in any queue."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Services:
    """What the controller lends to runners."""

    client: "Client"
    queue: JobQueue
    wake_run: Callable[[str], None]
    wake_preflight: Callable[[PolicyRef], None]


@dataclass(frozen=True, slots=True)
class StandIns:
    """What a test says of the checks that cannot be carried out offline."""

    outcomes: Mapping[str, tuple[Result, str]]
    """A result and a message, by the check's name. A check that has none is still running.

    Under `outcome_key`, there may also be one for a check in one cluster.
    """
    started: set[str]
    """Receives the name of each such check that began."""


def outcome_key(cluster: str, check: str = "") -> str:
    """Without `check`, it stands for all of them."""
    return f"{check} in cluster {cluster}"
