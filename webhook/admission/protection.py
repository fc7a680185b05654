"""Whether a policy may be deleted: which objects it still guards, and whether any of them is on its way out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from webhook.admission.decision import Verdict
from webhook.admission.suggestions import how_to_follow
from webhook.api import names
from webhook.api.run import GateRun, Phase, Target
from webhook.checks.context import Context
from webhook.kube.selection import Selection
from webhook.meta.labels import equal
from webhook.meta.objects import NAMESPACE, Json, is_terminating, labels_of, name_of, namespace_of
from webhook.meta.text import first_names
from webhook.policy.compiled import Policy
from webhook.policy.request import reference
from webhook.policy.versions import select_stored
from webhook.runs.attempts import decides_until
from webhook.runs.lookup import runs_of

_MAX_NAMED = 5
# A delete that has just been admitted is stored a moment later, and a release's other members follow it.
_STILL_GOING_FOR = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class PolicyDeletion:
    verdict: Verdict
    message: str = ""
    run_keys: frozenset[str] = frozenset()
    """The runs that it waits for."""


def decide_deletion(policy: Policy, context: Context) -> PolicyDeletion:
    """For a policy with `deletionProtection`. Raises ReadError."""
    guarded = guarded_objects(policy, context)
    if not guarded:
        return PolicyDeletion(Verdict.ADMIT)
    if runs := _deletes_under_way(policy, guarded, context):
        message = (
            f"policy {policy.ref} has deletionProtection, and stays while the delete of {runs[0].spec.target} is "
            f"under way (run {runs[0].name}). It still guards {name_some(guarded)}.\n"
            f"Nothing has been changed, and it is safe to repeat this command. {how_to_follow([runs[0].spec.target])}"
        )
        return PolicyDeletion(Verdict.WAIT, message, frozenset(run.spec.key for run in runs))
    message = f"policy {policy.ref} has deletionProtection, and still guards {name_some(guarded)}.\n"
    return PolicyDeletion(Verdict.DENY, f"{message}Delete what it guards first. {how_to_lift(policy)}")


def guarded_objects(policy: Policy, context: Context) -> list[Target]:
    """What the policy's `preDeleteChecks` would judge if it were deleted now. Raises ReadError."""
    if Phase.PRE_DELETE not in policy.phases:
        return []
    # First, and as Holdfast, because the binding of a Gate's account goes with the Namespace.
    home = policy.scope.home
    if home and any(map(is_terminating, context.as_holdfast.select(Selection(*NAMESPACE, name=home)))):
        return []
    candidates = [obj for obj in _listed(policy, context.for_policy(policy.ref)) if not is_terminating(obj)]
    namespaces: dict[str, Json] = {}
    if not home and any(map(namespace_of, candidates)):
        namespaces = {name_of(namespace): namespace for namespace in context.select(Selection(*NAMESPACE))}
    return [
        reference(obj)
        for obj in candidates
        if not is_terminating(namespaces.get(namespace_of(obj), {}))
        and policy.scope.covers(obj, lambda name: labels_of(namespaces.get(name, {})))
    ]


def name_some(targets: Sequence[Target]) -> str:
    return first_names(targets, _MAX_NAMED)


def how_to_lift(policy: Policy) -> str:
    patch = '{"spec":{"deletionProtection":false}}'
    what = f"gate {policy.name} -n {policy.scope.home}" if policy.scope.home else f"gatepolicy {policy.name}"
    return f"To delete the policy anyway, first run: kubectl patch {what} --type=merge -p '{patch}'"


def _listed(policy: Policy, context: Context) -> Iterator[Json]:
    scope = policy.scope
    for group, kind in sorted(scope.kinds):
        for namespace in scope.namespaces or ("",):
            found = select_stored(Selection(group, kind, namespace=namespace, labels=scope.object_selector), context)
            yield from found
            if found and not namespace_of(found[0]):  # a cluster-scoped kind gives the same list for every namespace
                break


def _deletes_under_way(policy: Policy, guarded: Sequence[Target], context: Context) -> list[GateRun]:
    labels = (*runs_of(policy.ref), equal(names.PHASE_LABEL, Phase.PRE_DELETE.value))
    runs = map(GateRun.without_input, context.as_holdfast.select(Selection(names.GROUP, "GateRun", labels=labels)))
    uids, namespaces = {target.uid for target in guarded}, {target.namespace for target in guarded}
    return [
        run
        for run in runs
        if run.spec.policy_uid == policy.uid
        and _is_under_way(run, policy, context.now)
        # A release's run names only its first member, which may be gone while the others are still going.
        and (run.spec.target.uid in uids or (policy.spec.release and run.spec.target.namespace in namespaces))
    ]


def _is_under_way(run: GateRun, policy: Policy, now: datetime) -> bool:
    spec, status = run.spec, run.status
    if status.result.failed or spec.voided_at or status.outdated_by or now >= decides_until(run, policy.spec.max_wait):
        return False
    return spec.answered_at is None or now < spec.answered_at + _STILL_GOING_FOR
