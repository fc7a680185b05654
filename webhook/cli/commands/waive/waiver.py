"""Builds a GateWaiver. One that would match nothing is refused here, because the cluster would accept it."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from webhook.api import names
from webhook.api.policy import CHECK_LISTS
from webhook.api.run import Phase
from webhook.api.waiver import MAX_REASON_LENGTH, GateWaiver
from webhook.cli.describe import waived
from webhook.cli.policies import compile_policy, name_in_commands, scope_of, waiver_limits_of
from webhook.cli.session import CommandError, Session, nearest
from webhook.cli.targets import NamedObject
from webhook.cli.terminal import BAD, BUSY, COMMAND, STRONG, Command, Line, line
from webhook.kube.errors import ApiError
from webhook.meta.objects import CRD, NAMESPACE, Json, dig
from webhook.meta.times import format_duration, format_time
from webhook.policy.waivers import describe_limits

# No request starts the checks after a deploy, so there is nothing for a waiver to let past.
_WAIVABLE = (Phase.PRE_DEPLOY, Phase.PRE_DELETE, Phase.POST_DELETE)


def parse_phase(text: str) -> Phase:
    """A phase, or the name of its list in a policy."""
    for phase in _WAIVABLE:
        if text.lower().replace("-", "") in (phase.lower(), CHECK_LISTS[phase].lower()):
            return phase
    raise CommandError(f"--phase must be one of {', '.join(_WAIVABLE)}")


def build_waiver(
    policies: Sequence[Json],
    policy: str,
    *,
    reason: str,
    expires_at: datetime,
    target: NamedObject | None = None,
    namespace: str | None = None,
    checks: Sequence[str] = (),
    phases: Sequence[Phase] = (),
    users: Sequence[str] = (),
    created_by: str | None = None,
) -> GateWaiver:
    if not reason.strip() or len(reason) > MAX_REASON_LENGTH:
        raise CommandError(f"--reason must say why, in at most {MAX_REASON_LENGTH} characters")
    chosen = _named(policies, policy)
    if policy != "*":
        if not chosen:
            raise CommandError(f"there is no policy {policy!r}{nearest(policy, list(map(name_in_commands, policies)))}")
        _refuse_outside_match(chosen[0], target, namespace)
    lacks = "no policy has a" if policy == "*" else f"policy {policy} has no"
    _refuse_unknown_checks(chosen, checks, phases=phases, lacks=lacks)

    narrowed = {"namespace": namespace} if namespace else None
    if target:
        resource = target.resource
        narrowed = {"group": resource.group, "kind": resource.kind, "name": target.name}
        narrowed |= {"namespace": target.namespace} if target.namespace else {}
    spec = {
        "policy": policy,
        "reason": reason,
        "expiresAt": format_time(expires_at),
        "checks": list(checks) or None,
        "phases": list(phases) or None,
        "users": list(users) or None,
        "target": narrowed,
        "createdBy": created_by,
    }
    name = f"{'all' if policy == '*' else policy.replace('/', '-')}-{secrets.token_hex(3)}"
    return GateWaiver.model_validate(
        {"apiVersion": names.API_VERSION, "kind": "GateWaiver", "metadata": {"name": name}, "spec": spec}
    )


def beyond_limits(policies: Sequence[Json], policy: str, length: timedelta) -> list[Line]:
    """For `*`, the policies that it does not lift for its whole length. Raises CommandError for a named policy."""
    lines = []
    for obj in _named(policies, policy):
        limits, name = waiver_limits_of(obj), name_in_commands(obj)
        if limits.allowed and length <= (limits.max_duration or length):
            continue
        if policy != "*":
            raise CommandError(f"policy {name} {describe_limits(limits)}")
        applies = "applies again after that" if limits.allowed else "still applies"
        lines.append(line((f"Policy {name} {describe_limits(limits)}, and {applies}.", BAD)))
    return lines


def confirmation(waiver: GateWaiver, length: timedelta, command: Command) -> list[Line]:
    name, spec = waiver.metadata.name, waiver.spec
    return [
        line("GateWaiver ", (name, STRONG), f" waives {waived(spec)}."),
        line(f"It ends in {format_duration(length)}, at {format_time(spec.expires_at)}."),
        line("To end it early: ", (command("kubectl", "delete", "gatewaiver", name), COMMAND)),
    ]


def not_lifted(session: Session, waiver: GateWaiver, policies: Sequence[Json]) -> Iterator[Line]:
    """A warning for each check that the waiver covers but that is not waivable."""
    spec = waiver.spec
    for obj in _named(policies, spec.policy):
        with suppress(ApiError):  # the right to waive does not depend on the right to read templates
            policy = compile_policy(session, obj)
            fixed = {
                check.name for phase in spec.phases or _WAIVABLE for check in policy.checks[phase] if not check.waivable
            }
            for name in sorted(fixed.intersection(spec.checks or fixed)):
                yield line((f"Check {name} of policy {policy.ref} is not waivable, and still applies.", BAD))


def about_missing(session: Session, target: NamedObject | None) -> Iterator[Line]:
    """A mistyped name would waive nothing, but an object that is yet to be created has to be named too."""
    with suppress(ApiError, CommandError):  # the right to waive does not depend on the right to read the target
        if target and target.namespace is not None and target.read(session) is None:
            yield line((f"There is no {target} now. Unless it is yet to be created, check its name.", BUSY))


def _named(policies: Sequence[Json], name: str) -> list[Json]:
    return [policy for policy in policies if name in ("*", name_in_commands(policy))]


def _refuse_outside_match(policy: Json, target: NamedObject | None, namespace: str | None) -> None:
    scope, lacks = scope_of(policy, names.SYSTEM_NAMESPACE), f"policy {name_in_commands(policy)} does not gate"
    kind = target.resource.group_kind if target else None
    if target:
        namespace = target.name if kind == NAMESPACE else target.namespace
    if target and kind not in (*scope.kinds, NAMESPACE, CRD):
        gated = ", ".join(resource.kind for resource in scope.resources)
        raise CommandError(f"{lacks} the kind {target.resource.kind}, only {gated}")
    if namespace and not scope.may_gate_in(namespace):
        only = f", only {', '.join(scope.namespaces[:10])}" if scope.namespaces else ""
        raise CommandError(f"{lacks} namespace {namespace}{only}. Choose with -n")
    if target and not scope.may_gate(target.resource.group_kind, target.name):
        raise CommandError(f"{lacks} {target}{nearest(target.name, sorted(scope.names))}")


def _refuse_unknown_checks(
    policies: Sequence[Json], checks: Sequence[str], *, phases: Sequence[Phase], lacks: str
) -> None:
    known = [
        check["name"]
        for policy in policies
        for phase in phases or _WAIVABLE
        for check in dig(policy, "spec", CHECK_LISTS[phase], default=())
    ]
    where = f" in {' or '.join(CHECK_LISTS[phase] for phase in phases)}" if phases else " that can be waived"
    for check in checks:
        if check not in known:
            raise CommandError(f"{lacks} check {check!r}{where}{nearest(check, known)}")
