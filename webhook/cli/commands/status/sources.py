"""What `status` reads, which depends on the user's rights: listed once, or watched."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from webhook.api import names
from webhook.api.policy import Failure
from webhook.api.result import GateResult
from webhook.api.run import GateRun
from webhook.api.waiver import GateWaiver
from webhook.cli.results import as_run, is_published
from webhook.cli.session import CommandError, Session
from webhook.kube.informer import Informer
from webhook.kube.resources import EVENTS, GATES, POLICIES, RESULTS, RUNS, WAIVERS, Resource
from webhook.meta.objects import Json, dig, labels_of

_SYNC_TIMEOUT = 10.0


@dataclass(slots=True)
class Found:
    policies: list[Json] = field(default_factory=list)
    runs: list[GateRun] = field(default_factory=list)
    waivers: list[GateWaiver] = field(default_factory=list)
    failures: list[tuple[str, Failure]] = field(default_factory=list)
    """Of GatePolicies that cannot be read, from their Events."""
    stale: bool = False


@dataclass(frozen=True, slots=True)
class _Source:
    field: str
    """The list in Found that its objects go to."""
    resource: Resource
    parse: Callable[[Json], Any] = dict
    """Returns None to leave the object out."""
    namespace: str = ""
    labels: str = ""


class Sources:
    def __init__(self, session: Session, namespace: str | None) -> None:
        """`namespace` is None for all, and empty for a cluster-scoped object."""
        self._client, where = session.client, namespace or ""
        if session.reads_results:
            session.results(namespace, name="-")  # finds nothing, but raises with advice if results may not be read
            self._sources = [_Source("runs", RESULTS, _run_in, where)]
            optional = [_Source("failures", EVENTS, _failure_in, where, names.POLICY_LABEL)]
        else:
            self._sources = [
                _Source("policies", POLICIES),
                _Source("runs", RUNS, GateRun.without_input),
                _Source("waivers", WAIVERS, GateWaiver.model_validate),
            ]
            optional = []
        if namespace != "":
            optional.append(_Source("policies", GATES, namespace=where))
        self._sources += [source for source in optional if session.may_list(source.resource, where)]

    def read(self) -> Found:
        return self._gathered(
            map(source.parse, self._client.list(source.resource, source.namespace, labels=source.labels))
            for source in self._sources
        )

    def watch(self) -> Callable[[], Found]:
        informers = [self._watch(source) for source in self._sources]
        if not all(informer.synced.wait(_SYNC_TIMEOUT) for informer in informers):
            raise CommandError("cannot watch Holdfast's resources. Try again without --watch")

        def current() -> Found:
            found = self._gathered(informer.values() for informer in informers)
            found.stale = not all(informer.healthy for informer in informers)
            return found

        return current

    def _watch(self, source: _Source) -> Informer[Any]:
        # A plain list comes first, because a watch would hide an error by retrying.
        self._client.request("GET", source.resource.path(source.namespace), query={"limit": 1})
        query = {"labelSelector": source.labels}
        informer = Informer[Any](
            self._client, source.resource, lambda obj, _: source.parse(obj), source.namespace, query
        )
        informer.start()
        return informer

    def _gathered(self, lists: Iterable[Iterable[Any]]) -> Found:
        found = Found()
        for source, values in zip(self._sources, lists, strict=True):
            getattr(found, source.field).extend(filter(None, values))
        return found


def _run_in(obj: Json) -> GateRun | None:
    result = GateResult.model_validate(obj)
    return as_run(result) if is_published(result) else None


def _failure_in(event: Json) -> tuple[str, Failure] | None:
    with suppress(ValidationError):  # most Events tell of no failure, and anyone in the namespace may write one
        text = dig(event, "metadata", "annotations", names.FAILURE_ANNOTATION, default="")
        return labels_of(event)[names.POLICY_LABEL], Failure.model_validate_json(text)
    return None
