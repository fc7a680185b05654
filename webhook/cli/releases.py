"""Which releases an object is a member of. A release's run names only the member that started it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from webhook.api.run import GateRun, Phase
from webhook.checks.context import Context
from webhook.cli.policies import may_gate, scope_of
from webhook.cli.session import Session
from webhook.cli.targets import NamedObject
from webhook.cli.wiring import engines_for
from webhook.kube.client import TIMEOUT
from webhook.kube.errors import ReadError
from webhook.kube.reader import LiveReader
from webhook.kube.selection import Selection
from webhook.languages.health import Library
from webhook.meta.clock import Deadline, system_clock
from webhook.meta.objects import Json, dig, namespace_of
from webhook.policy.compiled import Policy
from webhook.policy.matching import Match
from webhook.policy.request import Request


@dataclass(frozen=True, slots=True)
class Membership:
    policy: str
    namespace: str
    release: str | None
    """None if the object cannot be read, or is not there. It may then belong to any release of the namespace."""

    def shares(self, run: GateRun) -> bool:
        spec = run.spec
        same_place = (spec.policy, spec.target.namespace) == (self.policy, self.namespace)
        return same_place and spec.release is not None and self.release in (None, spec.release.name)


def is_run_of(run: GateRun, named: NamedObject, releases: Iterable[Membership]) -> bool:
    """Whether the run is the object's own, or that of one of these releases."""
    return named.concerns(run) or any(membership.shares(run) for membership in releases)


def memberships(
    session: Session, named: NamedObject, policies: Iterable[Json], runs: Iterable[GateRun] = ()
) -> list[Membership]:
    """Whoever reads only results cannot tell a GatePolicy's releases apart, and has only `runs` to find them by."""
    unread = {
        run.spec.policy for run in runs if session.reads_results and run.spec.release and not run.policy.namespace
    }
    found = [Membership(policy, named.namespace, None) for policy in sorted(unread) if named.namespace]
    for policy in policies:
        if dig(policy, "spec", "release"):
            scope = scope_of(policy, session.system_namespace)
            if named.resource.group_kind in scope.kinds and may_gate(scope, named):
                found += _memberships_under(policy, session, named)
    return found


def _memberships_under(stored: Json, session: Session, named: NamedObject) -> Iterator[Membership]:
    policy, kind = Policy(stored, session.system_namespace), named.resource.group_kind
    environment = engines_for(LiveReader(session.client, as_holdfast=False), Library())
    context = Context(environment, system_clock(), Deadline.after(TIMEOUT))
    try:
        found = context.select(Selection(*kind, policy.scope.version(kind), named.namespace or "", named.name))
    except ReadError:
        found = []
    if not found and named.namespace is not None:
        yield Membership(str(policy.ref), named.namespace, None)
    for obj in found:
        if policy.scope.may_cover(obj):
            release = Match(policy, Phase.PRE_DELETE, Request("DELETE", obj)).variables(context)["release"]
            yield Membership(str(policy.ref), namespace_of(obj), dig(release, "name"))
