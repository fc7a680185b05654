"""What a request puts before a policy: the object itself, or everything that would go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from webhook.api.policy import Action
from webhook.api.run import Phase, Target
from webhook.checks.context import Context, Variables
from webhook.checks.own_objects import finding_runs, is_own
from webhook.kube.errors import ReadError
from webhook.kube.selection import Selection
from webhook.meta.objects import (
    CRD,
    NAMESPACE,
    POD,
    GroupKind,
    Json,
    api_version_of,
    dig,
    is_terminating,
    kind_defined_by,
    kind_of,
    labels_of,
    name_of,
    namespace_of,
    own_namespace,
)
from webhook.policy import identities
from webhook.policy.compiled import Policy
from webhook.policy.inputs import inputs_of
from webhook.policy.request import Request, reference
from webhook.policy.scope import NamespaceLabels
from webhook.policy.versions import select_stored, with_stored_object


@dataclass(frozen=True)
class Match:
    policy: Policy
    phase: Phase
    request: Request
    """For an object that goes with its Namespace or CRD, a delete of that object by the same user."""
    parent: Target | None = None
    """The Namespace or CRD that the request itself is about."""
    leaving: bool = False
    """The request takes the object out of a sticky match."""
    override: Action | None = None
    """The action in the target's namespace, if that is not the policy's own."""

    @classmethod
    def in_doubt(cls, policy: Policy, phase: Phase, request: Request) -> "Match":
        """For a request of which it cannot be told what it affects. A CRD's objects may be in any namespace."""
        actions, target = policy.actions, request.target
        action = actions.strictest_anywhere if kind_of(target) == CRD else actions.strictest_in(own_namespace(target))
        return cls(policy, phase, request, override=action)

    @property
    def action(self) -> Action:
        return self.override or self.policy.actions.default

    @property
    def enforces(self) -> bool:
        return self.action == "Deny"

    @property
    def uses_runs(self) -> bool:
        return self.enforces and self.policy.uses_runs

    @cached_property
    def target(self) -> Target:
        return reference(self.request.target, creating=self.request.operation == "CREATE")

    def variables(self, context: Context) -> Variables:
        """What expressions see."""
        context = context.for_policy(self.policy.ref)
        return self.policy.with_release(inputs_of(self.request, self.policy.reads[self.phase], context), self.phase)


def find_matches(policy: Policy, request: Request, context: Context, *, called: bool) -> list[Match]:
    """`called` means that the API server chose this policy, and so has matched the request's namespace already.

    Raises ReadError.
    """
    if _is_exempt(policy, request):
        return []
    context = context.for_policy(policy.ref)
    is_matched_kind = kind_of(request.target) in policy.scope.kinds
    if policy.scope.home and is_matched_kind and namespace_of(request.target) != policy.scope.home:
        return []  # before any read, which would be refused
    if is_matched_kind:
        request = with_stored_object(request, context)

    def namespace_labels(name: str) -> Mapping[str, str] | None:
        if kind_of(request.target) == NAMESPACE:
            return labels_of(request.target)
        if called and name == namespace_of(request.target):
            return None
        return labels_of(_namespace(name, context))

    find = _deletes if request.operation == "DELETE" else _writes
    matches = list(find(policy, request, context, namespace_labels))
    # These two take a read, so they come last.
    if matches and (_is_made_by_a_run(policy, request, context) or _is_namespace_teardown(request, context)):
        return []
    if matches and (reason := _why_wrong_version(policy, request.target)):
        raise ReadError(reason)
    if matches and is_matched_kind:
        context.require_get(kind_of(request.target))
    return [_overridden(match, request, context) for match in matches] if policy.actions.vary else matches


def _overridden(match: Match, request: Request, context: Context) -> Match:
    def labels(name: str) -> Mapping[str, str]:
        # A Namespace's stored labels count, so that an update cannot choose the action that it is judged under.
        is_namespace = kind_of(request.target) == NAMESPACE
        return labels_of((request.old_target or request.target) if is_namespace else _namespace(name, context))

    action = match.policy.actions.in_namespace(match.target.own_namespace, labels)
    return match if action == match.action else replace(match, override=action)


def namespace_labels_from(context: Context) -> NamespaceLabels:
    return lambda name: labels_of(_namespace(name, context))


def _is_exempt(policy: Policy, request: Request) -> bool:
    user = request.username
    if user in identities.own_users(policy.system_namespace):
        return True
    if request.operation != "CREATE" and is_terminating(request.old_target or request.target):
        return True
    if not identities.is_built_in(user):
        return False
    return request.operation != "DELETE" or user == identities.NAMESPACE_CONTROLLER or kind_of(request.target) == POD


def _writes(policy: Policy, request: Request, context: Context, labels: NamespaceLabels) -> Iterator[Match]:
    new, old, scope = request.target, request.old_target, policy.scope
    if Phase.PRE_DEPLOY not in policy.phases and (old is None or not policy.sticky):
        return  # before any read, whose failure would deny a write that this policy never gates
    covered = scope.covers(new, labels)
    was_covered = old is not None and scope.covers(old, labels)
    gated = covered and Phase.PRE_DEPLOY in policy.phases and not request.subresource
    if gated and (old is None or not was_covered or policy.revisions.differ(old, new)):
        yield Match(policy, Phase.PRE_DEPLOY, request)
    if old is None or not policy.sticky:
        return
    phase = Phase.PRE_DELETE if Phase.PRE_DELETE in policy.phases else Phase.PRE_DEPLOY
    if was_covered and not covered:
        yield Match(policy, phase, request, leaving=True)
    elif kind_of(new) == NAMESPACE and not scope.covers_namespace(name_of(new), labels):
        for obj in _contents(policy, old, context, lambda _: labels_of(old)):
            yield Match(policy, phase, _delete_of(obj, request), reference(old), leaving=True)


def _deletes(policy: Policy, request: Request, context: Context, labels: NamespaceLabels) -> Iterator[Match]:
    phases = [phase for phase in (Phase.PRE_DELETE, Phase.POST_DELETE) if phase in policy.phases]
    if phases and policy.scope.covers(request.target, labels):
        yield from (Match(policy, phase, request) for phase in phases)
    if cascading := [phase for phase in phases if policy.cascades(phase)]:
        for obj in _contents(policy, request.target, context, labels):
            for phase in cascading:
                yield Match(policy, phase, _delete_of(obj, request), reference(request.target))


def _delete_of(obj: Json, request: Request) -> Request:
    return Request("DELETE", obj, None, request.user_info, request.dry_run, uid=request.uid, preview=request.preview)


def _contents(policy: Policy, parent: Json, context: Context, labels: NamespaceLabels) -> Iterator[Json]:
    """The gated objects that are inside a Namespace, or of a CRD's kind. Nothing for any other object."""
    scope = policy.scope
    if kind_of(parent) == NAMESPACE and scope.covers_namespace(name_of(parent), labels):
        for kind in sorted(scope.kinds):
            yield from _gated_objects(policy, kind, name_of(parent), context, labels)
    elif kind_of(parent) == CRD and not scope.home and (kind := kind_defined_by(parent)) in scope.kinds:
        namespaced = dig(parent, "spec", "scope") == "Namespaced"
        for namespace in (namespaced and scope.namespaces) or ("",):
            yield from _gated_objects(policy, kind, namespace, context, labels)


def _gated_objects(
    policy: Policy, kind: GroupKind, namespace: str, context: Context, labels: NamespaceLabels
) -> Iterator[Json]:
    """Those of one kind that are not yet terminating, in one namespace or in all. Raises ReadError."""
    scope = policy.scope
    for obj in select_stored(Selection(*kind, scope.version(kind), namespace, labels=scope.object_selector), context):
        inside = not namespace or namespace_of(obj) == namespace  # a cluster-scoped kind ignores the namespace
        if inside and not is_terminating(obj) and scope.covers(obj, labels):
            yield obj


def _why_wrong_version(policy: Policy, obj: Json) -> str:
    """In another version, a field that a rule reads may be missing."""
    wanted, seen = policy.scope.version(kind_of(obj)), api_version_of(obj)
    return f"it came in version {seen}, and the policy judges version {wanted}" if wanted not in ("", seen) else ""


def _namespace(name: str, context: Context) -> Json:
    return next(iter(context.select(Selection(*NAMESPACE, name=name))), {})


def _is_namespace_teardown(request: Request, context: Context) -> bool:
    """The garbage collector works beside the namespace controller, on objects whose checks have already run.

    By then a Gate's account may have lost its binding.
    """
    namespace = namespace_of(request.target)
    by_controller = bool(namespace) and identities.is_built_in(request.username)
    return by_controller and is_terminating(_namespace(namespace, context.as_holdfast))


def _is_made_by_a_run(policy: Policy, request: Request, context: Context) -> bool:
    """Under `holdfast run` the controller shares its user with people, so the user does not tell.

    Whatever else a person sends is theirs, even with the name and the label of something that a run made.
    """
    obj, find_run = request.target, finding_runs(context.as_holdfast.select)
    if request.operation == "CREATE":
        without_uid = obj | {"metadata": obj["metadata"] | {"uid": ""}}
        return is_own(without_uid, find_run, policy.ref)
    return request.operation == "DELETE" and is_own(obj, find_run, policy.ref)
