"""A scan asks the same things for thousands of objects. Each is read, sent or judged once, and so is each failure."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

from webhook.api.check import MetricSource
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Endpoints, Metrics, Variables
from webhook.checks.outcome import Outcome
from webhook.endpoints import Answer, Call
from webhook.kube.errors import ReadError, Unreachable
from webhook.kube.selection import Reader, Selection
from webhook.languages.pruning import prune
from webhook.meta.digest import digest
from webhook.meta.objects import Json

T = TypeVar("T")

_MAX_ANSWERS = 128  # each can be 1 MiB


class _Cache(Generic[T]):
    """Keeps the `size` most recently used results and errors. A server that could not be reached is not tried again."""

    def __init__(self, size: float = float("inf")) -> None:
        self._size = size
        self._known: OrderedDict[Hashable, T | ReadError] = OrderedDict()
        self._down: dict[Hashable, Unreachable] = {}

    def get(self, key: Hashable, read: Callable[[], T], server: Hashable = None) -> T:
        if key not in self._known:
            try:
                self._known[key] = self._down.get(server) or read()
            except ReadError as error:
                self._known[key] = error
                if server and isinstance(error, Unreachable):
                    self._down[server] = error
            if len(self._known) > self._size:
                self._known.popitem(last=False)
        self._known.move_to_end(key)
        if isinstance(found := self._known[key], ReadError):
            raise found.with_traceback(None)  # or it would grow with each object, and keep them all alive
        return found


class ReadingOnce:
    """A Reader."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._selected: _Cache[Sequence[Json]] = _Cache()
        self._definitions: _Cache[Json | None] = _Cache()

    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        return self._selected.get(selection, partial(self._reader.select, selection, timeout), selection.cluster)

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        return self._definitions.get(selection, partial(self._reader.definition, selection, timeout), selection.cluster)


class QueryingOnce:
    """Implements `checks.context.Metrics`."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._series: _Cache[list[float]] = _Cache()

    def query(self, source: MetricSource, name: str, promql: str, timeout: float) -> list[float]:
        key = source.model_dump_json(), name, promql
        return self._series.get(key, partial(self._metrics.query, source, name, promql, timeout), source.url)


class SendingOnce:
    """Implements `checks.context.Endpoints`."""

    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints
        self._answers: _Cache[Answer] = _Cache(_MAX_ANSWERS)

    def send(self, call: Call, timeout: float) -> Answer:
        return self._answers.get(repr(call), partial(self._endpoints.send, call, timeout), call.origin)


def judge_once(check: CompiledCheck) -> None:
    """Makes a check that selects objects judge them once for all targets of which it reads the same.

    Otherwise "every Node is Ready" would be evaluated for each Node and each target. The check must be the scan's own.
    """
    judge, outcomes = check.judge, _Cache[Outcome]()

    def remembering(variables: Variables, context: Context) -> Outcome:
        return outcomes.get(digest(prune(dict(variables), check.input_reads)), partial(judge, variables, context))

    check.judge = remembering  # type: ignore[method-assign]
