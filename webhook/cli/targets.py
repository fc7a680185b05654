"""From `deploy/shop` or `deployment shop` to an object's identity, and from a name to a run."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from webhook.api import names
from webhook.api.run import GateRun, Target
from webhook.cli.results import PUBLISHED_WITHIN, as_run
from webhook.cli.session import CommandError, Session
from webhook.kube.errors import ApiError
from webhook.kube.resources import RUNS, Resource
from webhook.meta.clock import Deadline
from webhook.meta.objects import NAMESPACE, Json, qualified

RUN_NAME = re.compile(r"[0-9a-f]{32}-[0-9]+")
_POLL_SECONDS = 0.2
_EXAMPLE = "such as deploy/shop or deployment shop"


@dataclass(frozen=True, slots=True)
class NamedObject:
    """An object by its name, whether or not it exists."""

    resource: Resource
    namespace: str | None
    """None for any namespace."""
    name: str

    @property
    def own_namespace(self) -> str | None:
        """Where its results and its Gates are. A Namespace counts as being in itself."""
        return self.name if self.resource.group_kind == NAMESPACE else self.namespace

    def matches(self, target: Target | None) -> bool:
        return (
            target is not None
            and (target.group, target.kind, target.name) == (self.resource.group, self.resource.kind, self.name)
            and self.namespace in (None, target.namespace)
        )

    def concerns(self, run: GateRun) -> bool:
        """A Namespace or CRD is also concerned by the runs of what goes with it."""
        member = f"{self.resource.group}/{self.resource.kind}/{self.name}"
        was_admitted = member in (run.spec.members or ()) and self.namespace in (None, run.spec.target.namespace)
        return self.matches(run.spec.target) or self.matches(run.spec.cascade) or was_admitted

    def is_own(self, kind: str) -> bool:
        return self.resource.group_kind == (names.GROUP, kind)

    @property
    def is_run(self) -> bool:
        return self.is_own("GateRun") or self.is_own("GateResult")

    def in_version(self, session: Session, version: str, *, known: Json) -> Json | None:
        """The object in `version`, or in the preferred one if that is empty. `known` may be in it already."""
        resource = session.discovery.find(*self.resource.group_kind, version)
        return known if known["apiVersion"] == resource.api_version else replace(self, resource=resource).read(session)

    def read(self, session: Session) -> Json | None:
        try:
            return session.client.get(self.resource, self.namespace or "", self.name)
        except ApiError as error:
            if error.not_found:  # its CRD has gone too
                return None
            if error.forbidden:
                raise CommandError(f"{error}. Ask an admin for the right to get it") from None
            raise

    def __str__(self) -> str:
        return f"{self.resource.kind} {qualified(self.namespace or '', self.name)}"


def read_run(session: Session, name: str, namespace: str = "") -> GateRun:
    """`namespace` is where its result is, if not in the one that the flags chose."""
    is_valid, where, flags = RUN_NAME.fullmatch(name), "", []
    if session.reads_results:
        namespace, deadline = namespace or session.target_namespace(), Deadline.after(PUBLISHED_WITHIN)
        while is_valid and not deadline.passed:
            if results := session.results(namespace, name=name):
                return as_run(results[0])
            time.sleep(_POLL_SECONDS)
        where, flags = f" in namespace {namespace}", ["-n", namespace]
    # Listed, because a cluster without the CRD answers a get as if only this run were missing.
    elif is_valid and (runs := session.client.list(RUNS, fields=f"metadata.name={name}")):
        return GateRun.model_validate(runs[0])
    how = session.command("holdfast", "status", *flags)
    raise CommandError(f"there is no run {name!r}{where}; finished runs are pruned. For what there is: {how}")


def run_or_object(session: Session, words: Sequence[str]) -> str | NamedObject:
    """A run's name, or any other object."""
    if not is_bare_name(words):
        named = resolve(session, words)
        return named.name if named.is_run else named
    if not RUN_NAME.fullmatch(words[0]):
        raise CommandError(f"{words[0]!r} is neither a run's name nor an object, such as deploy/shop")
    return words[0]


def is_bare_name(words: Sequence[str]) -> bool:
    return len(words) == 1 and "/" not in words[0]


def split(words: Sequence[str]) -> tuple[str, str]:
    parts = words[0].split("/") if len(words) == 1 else list(words)
    if len(parts) != 2 or not all(parts) or any("/" in part for part in parts) or parts[1] in (".", ".."):
        raise CommandError(f"{' '.join(words)!r} does not name one object. Give a kind and a name, {_EXAMPLE}")
    return parts[0], parts[1]


def resolve(session: Session, words: Sequence[str], *, any_namespace: bool = False) -> NamedObject:
    kind, name = split(words)
    resource = session.discovery.resolve(kind) or _from_runs(session, kind.lower())
    if resource is None:
        raise CommandError(f"the cluster has no resource type {kind!r}. To list them: kubectl api-resources")
    if not resource.namespaced:
        return NamedObject(resource, "", name)
    return NamedObject(resource, None if any_namespace else session.target_namespace(), name)


def _from_runs(session: Session, typed: str) -> Resource | None:
    """For a kind whose CRD has been deleted, since its runs are still there."""
    word, _, suffix = typed.partition(".")
    for target in (run.spec.target for run in session.runs(session.target_namespace())):
        kind = target.kind.lower()
        if word in (kind, f"{kind}s") and suffix in ("", target.group):
            return Resource(target.group, target.version, f"{kind}s", target.kind, bool(target.namespace))
    return None
