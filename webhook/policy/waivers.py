"""Which waiver, if any, lifts a check."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from webhook.api.policy import WaiverLimits
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Phase, Target
from webhook.api.waiver import GateWaiver, GateWaiverSpec, WaiverTarget
from webhook.meta.times import format_duration
from webhook.policy.matching import Match

_NEVER = datetime.min.replace(tzinfo=UTC)


def find_waiver(waivers: Iterable[GateWaiver], match: Match, check: str, now: datetime) -> GateWaiver | None:
    """`check` is empty for what belongs to no check, such as `sticky`. Only a waiver of all checks lifts that."""
    limits = match.policy.waiver_limits
    return next((each for each in _naming(waivers, match, check, now) if now < lifts_until(each, limits, now)), None)


def find_waiver_of_run(
    waivers: Iterable[GateWaiver], run: GateRun, check: str, limits: WaiverLimits, now: datetime
) -> GateWaiver | None:
    """A release's run serves all of its members, so a waiver for some of them does not lift it."""
    for waiver in waivers:
        spec = waiver.spec
        lifts = now < lifts_until(waiver, limits, now) and _lifts(spec, run.policy, run.spec.phase, check)
        if lifts and _is_for(spec, run.spec.requester) and _covers_run(spec.target, run):
            return waiver
    return None


def lifts_until(waiver: GateWaiver, limits: WaiverLimits, now: datetime) -> datetime:
    """When it stops lifting a policy with these limits. One that is not stored yet counts as made now."""
    if not limits.allowed:
        return _NEVER
    created, expiry = waiver.metadata.creation_timestamp or now, waiver.spec.expires_at
    return created + limits.max_duration if limits.max_duration and limits.max_duration < expiry - created else expiry


def describe_limits(limits: WaiverLimits) -> str:
    """Continues `policy P `. Empty if there are none."""
    if not limits.allowed:
        return "allows no waivers"
    return f"allows a waiver for at most {format_duration(limits.max_duration)}" if limits.max_duration else ""


def why_not_lifted(waivers: Iterable[GateWaiver], match: Match, check: str, now: datetime) -> str:
    """For a check that no waiver lifts. Empty unless the policy's limits are the reason."""
    limits = describe_limits(match.policy.waiver_limits)
    waiver = next(_naming(waivers, match, check, now), None) if limits else None
    return f"is not lifted by GateWaiver {waiver.metadata.name}: the policy {limits}" if waiver else ""


def _naming(waivers: Iterable[GateWaiver], match: Match, check: str, now: datetime) -> Iterator[GateWaiver]:
    """Those that would lift the check if the policy set no limits."""
    # An object that has left the match has left the gates of both phases.
    phases = (Phase.PRE_DEPLOY, Phase.PRE_DELETE) if match.leaving else (match.phase,)
    for waiver in waivers:
        spec = waiver.spec
        lifts = now < spec.expires_at and _lifts(spec, match.policy.ref, match.phase, check)
        covered = lifts and _is_for(spec, match.request.username) and covers(spec.target, match.target, match.parent)
        if covered and all(match.policy.is_waivable(phase, check) for phase in phases):
            yield waiver


def covers(wanted: WaiverTarget | None, target: Target, parent: Target | None = None) -> bool:
    """`parent` is the Namespace or CRD that the target goes with. Only a waiver that states that kind names it."""
    return wanted is None or _names(wanted, target) or _names_parent(wanted, parent)


def _names_parent(wanted: WaiverTarget, parent: Target | None) -> bool:
    return parent is not None and wanted.kind is not None and _names(wanted, parent)


def _covers_run(wanted: WaiverTarget | None, run: GateRun) -> bool:
    spec = run.spec
    if wanted and spec.release and wanted.model_dump(exclude_none=True).keys() - {"namespace"}:
        return _names_parent(wanted, spec.cascade)
    return covers(wanted, spec.target, spec.cascade)


def _lifts(waiver: GateWaiverSpec, policy: PolicyRef, phase: Phase, check: str) -> bool:
    return (
        waiver.policy in ("*", str(policy))
        and (waiver.checks is None or check in waiver.checks)
        and (waiver.phases is None or phase in waiver.phases)
    )


def _is_for(waiver: GateWaiverSpec, user: str) -> bool:
    return waiver.users is None or user in waiver.users


def _names(wanted: WaiverTarget, target: Target) -> bool:
    pairs = (
        (wanted.group, target.group),
        (wanted.kind, target.kind),
        (wanted.namespace, target.own_namespace),
        (wanted.name, target.name),
    )
    return all(want in (None, have) for want, have in pairs)
