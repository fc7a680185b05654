"""Judges one stored object by one policy, and turns the webhook's findings into a scan's results."""

from collections.abc import Sequence

from webhook.admission.decision import Effect, Finding
from webhook.admission.judging import Judgement, judge_policy
from webhook.admission.stored import StoredObjects
from webhook.api.waiver import GateWaiver
from webhook.checks.context import Context
from webhook.kube.resources import Resource
from webhook.meta.objects import GroupKind, Json, controller_of, group_of, kind_of, may_be_custom, name_of
from webhook.offline.scan.results import Item, Result
from webhook.policy.compiled import Policy
from webhook.policy.request import Operation, Request, reference

# The webhook exempts Kubernetes' controllers by their user names. A stored object shows its maker only by its owner.
_BUILT_IN_OWNERS: dict[GroupKind, tuple[str, ...]] = {
    ("", "Pod"): ("ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController", "Node"),
    ("", "PersistentVolumeClaim"): ("StatefulSet", "Pod"),
    ("apps", "ReplicaSet"): ("Deployment",),
    ("apps", "ControllerRevision"): ("StatefulSet", "DaemonSet"),
    ("batch", "Job"): ("CronJob",),
    ("discovery.k8s.io", "EndpointSlice"): ("Service", "Endpoints"),
}
_IN_EVERY_NAMESPACE = {("", "ConfigMap"): "kube-root-ca.crt", ("", "ServiceAccount"): "default"}


def request_for(obj: Json, resource: Resource, operation: Operation, user_info: Json) -> Request:
    if operation == "CREATE" and resource.has_status:  # the API server resets it before it calls a webhook
        obj = {key: value for key, value in obj.items() if key != "status"}
        obj |= {} if may_be_custom(resource.group) else {"status": {}}
    return Request(operation, obj, None, user_info, dry_run=True, resource=resource.plural, preview=True)


def judge(policy: Policy, request: Request, waivers: Sequence[GateWaiver], context: Context) -> list[Item] | None:
    """None if the policy does not match, and no items if the object passes."""
    stored = StoredObjects(None, context.deadline)
    judgement = judge_policy(policy, request, waivers, context, stored=stored, called=False)
    if not (judgement.gated or judgement.findings):
        return None
    items = []
    for found in judgement.findings:
        if meaning := _meaning(found, judgement, policy):
            result, text = meaning
            message = f"{text} (for {found.target})" if found.cascade else text
            items.append(Item(result, reference(request.target), policy.ref, found.check, message))
    if not (items or judgement.checks_timed):
        message = "ran no check: each has a `when` that is false"
        return [Item(Result.SKIPPED, reference(request.target), policy.ref, "", message)]
    return items


def is_made_by_kubernetes(obj: Json) -> bool:
    kind, owner = kind_of(obj), controller_of(obj)
    owned = owner.get("kind") in _BUILT_IN_OWNERS.get(kind, ()) and not may_be_custom(group_of(owner))
    return owned or _IN_EVERY_NAMESPACE.get(kind) == name_of(obj)


def _meaning(found: Finding, judgement: Judgement, policy: Policy) -> tuple[Result, str] | None:
    match found.effect:
        case Effect.DENIED:
            return Result.UNKNOWN if found.blocked else Result.DENIED, found.text
        case Effect.WAITING | Effect.TOLERATED:
            return Result.UNKNOWN, found.text
        case Effect.WAIVED:
            return Result.WAIVED, found.text
        case Effect.NOT_RUN:
            return _why_not_run(found, judgement, policy)
    return None


def _why_not_run(found: Finding, judgement: Judgement, policy: Policy) -> tuple[Result, str]:
    """A dry run says the same of a check that it leaves out, and of one that would keep a real request waiting."""
    check = policy.check(found.phase, found.check)
    assert check
    if check.side_effect:
        return Result.NOT_RUN, f"was not run: it would {check.side_effect}"
    if check.remembered:
        return Result.NOT_RUN, f"was not run: a scan starts no {check.noun}"
    runs = (run for run in judgement.pending if run.plan.match.target == found.target)
    if unmet := next((run.unmet[check.name] for run in runs if check.name in run.unmet), None):
        return Result.UNKNOWN if unmet.blocked else Result.HELD, found.text
    if check.stable_for:
        return Result.NOT_RUN, "was not run for its stableFor: a scan looks once"
    return Result.HELD, found.text
