"""What `status` shows: the cluster's state, narrowed to what was asked about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from webhook.api.names import SYSTEM_NAMESPACE
from webhook.api.policy import MAX_RECENT_FAILURES, FailedCluster, Failure, GatePolicyStatus, Override, WaiverLimits
from webhook.api.run import GateRun, Target
from webhook.api.waiver import GateWaiver, WaiverTarget
from webhook.cli import json_output
from webhook.cli.policies import may_gate, name_in_commands, overrides_of, scope_of, waiver_limits_of
from webhook.cli.releases import Membership, is_run_of
from webhook.cli.session import oldest_first
from webhook.cli.targets import NamedObject
from webhook.meta.objects import NAMESPACE, Json, dig, find_condition
from webhook.meta.times import format_time
from webhook.policy.scope import Scope
from webhook.policy.waivers import covers, lifts_until

FINISHED_RUNS_OF_POLICY = 5


@dataclass(frozen=True, slots=True)
class PolicySummary:
    """Read without compiling its checks, so that a broken policy is shown like any other."""

    name: str
    action: str
    overrides: list[Override]
    waiver_limits: WaiverLimits
    edited: bool
    """Since it was created, so its action may once have been another."""
    scope: Scope
    protected: bool
    ready: bool
    reason: str
    message: str
    failed_clusters: list[FailedCluster]
    failures: list[Failure]
    matching_clusters: list[str]

    @classmethod
    def of(cls, obj: Json, system_namespace: str) -> "PolicySummary":
        status = GatePolicyStatus.model_validate(dig(obj, "status", default={}))
        ready = find_condition(obj, "Ready")
        if ready is None or ready.get("observedGeneration") != dig(obj, "metadata", "generation"):
            ready = {"status": "False", "reason": "NotObserved", "message": "The controller has not seen this edit."}
        return cls(
            name=name_in_commands(obj),
            action=dig(obj, "spec", "action", default="Deny"),
            overrides=overrides_of(obj),
            waiver_limits=waiver_limits_of(obj),
            edited=dig(obj, "metadata", "generation") != 1,
            scope=scope_of(obj, system_namespace),
            protected=bool(dig(obj, "spec", "preDeleteChecks"))
            and dig(obj, "spec", "deletionProtection", default=obj["kind"] == "Gate"),
            ready=ready["status"] == "True",
            reason=ready["reason"],
            message=ready["message"],
            failed_clusters=status.failed_clusters,
            failures=status.recent_failures,
            matching_clusters=[cluster.name for cluster in status.matching_clusters],
        )

    @property
    def may_deny(self) -> bool:
        return "Deny" in (self.action, *(override.action for override in self.overrides))

    def may_have_dropped_failures(self, since: datetime) -> bool:
        """Its status holds only the last few."""
        return len(self.failures) >= MAX_RECENT_FAILURES and all(failure.time > since for failure in self.failures)

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "action": self.action,
            "overrides": [
                override.model_dump(mode="json", by_alias=True, exclude_defaults=True) for override in self.overrides
            ],
            "waivers": self.waiver_limits.to_json(),
            "ready": self.ready,
            "reason": self.reason,
            "message": self.message,
            "failedClusters": [
                {
                    "name": failed.cluster_ref.name,
                    "message": failed.failure_message,
                    "since": format_time(failed.last_failure_time),
                }
                for failed in self.failed_clusters
            ],
            "matchingClusters": self.matching_clusters,
        }


@dataclass(frozen=True, slots=True)
class Focus:
    """At most one of `policy`, `run` and `target` is set."""

    namespace: str | None = None
    policy: str | None = None
    run: str | None = None
    target: NamedObject | None = None
    memberships: Sequence[Membership] = ()
    """The target's."""

    @property
    def detailed(self) -> bool:
        return bool(self.run or self.target)

    @property
    def own_namespace(self) -> str | None:
        """None for every namespace."""
        return self.target.own_namespace if self.target else self.namespace

    def covers(self, run: GateRun) -> bool:
        if self.run:
            return run.name == self.run
        if self.target:
            return is_run_of(run, self.target, self.memberships)
        return self.includes(run.spec.target) and self.policy in (None, run.spec.policy)

    def includes(self, target: Target) -> bool:
        if self.target:
            return self.target.matches(target)
        return self.namespace in (None, target.own_namespace)

    def __str__(self) -> str:
        if self.target:
            return str(self.target)
        if self.run:
            return f"Run {self.run}"
        if self.policy:
            return f"Policy {self.policy}"
        return f"Namespace {self.namespace}" if self.namespace else "All namespaces"


@dataclass(slots=True)
class Snapshot:
    focus: Focus
    now: datetime
    policies: list[PolicySummary]
    runs: list[GateRun]
    failures: list[tuple[str, Failure]]
    """Each with its policy's name, newest first."""
    waivers: list[GateWaiver]
    latest_runs: dict[str, GateRun] = field(default_factory=dict)
    """The newest for each subject and phase, by name. Only these get hints: `rerun` acts on the newest attempt."""
    for_team: bool = False
    """It was read with rights in a namespace alone, so it lacks GatePolicies and waivers."""
    disabled: bool | None = False
    controller_running: bool | None = None
    logs: dict[tuple[str, str], str] = field(default_factory=dict)
    """Of running Jobs, by run and check."""
    unreadable_logs: dict[tuple[str, str], str] = field(default_factory=dict)
    ended: list[GateRun] = field(default_factory=list)
    """Runs that a watch has not seen finished before, and that are not among `runs`."""
    stale: bool = False
    """A watch has lost the cluster."""

    def got_through_since(self, failure: Failure) -> bool:
        """A run after a deploy or a delete shows that a later request for that object was admitted."""
        return any(
            not run.spec.phase.gates
            and run.spec.target.has_name_of(failure.target)
            and run.spec.asked_at > failure.time
            for run in self.latest_runs.values()
            if failure.phase.gates and run.spec.phase.deletes == failure.phase.deletes
        )

    def to_json(self) -> Json:
        return {
            "disabled": self.disabled,
            "controllerRunning": self.controller_running,
            "stale": self.stale,
            "policies": [policy.to_json() for policy in self.policies],
            "runs": [json_output.of_run(run, self.logs) for run in self.runs],
            "failures": [json_output.of_failure(policy, failure) for policy, failure in self.failures],
            "waivers": [json_output.of_waiver(waiver) for waiver in self.waivers],
        }


def narrow(
    focus: Focus,
    policies: Iterable[Json],
    *,
    runs: Sequence[GateRun],
    waivers: Iterable[GateWaiver],
    now: datetime,
    other_failures: Iterable[tuple[str, Failure]] = (),
    system_namespace: str = SYSTEM_NAMESPACE,
) -> Snapshot:
    """`other_failures` are those of policies that cannot be read."""
    shown = _runs(focus, oldest_first(runs))
    involved = {run.spec.policy for run in shown}
    summaries = (PolicySummary.of(obj, system_namespace) for obj in sorted(policies, key=name_in_commands))
    chosen = [each for each in summaries if each.name in involved or (not focus.run and _may_match(focus, each))]
    every_failure = [(policy.name, failure) for policy in chosen for failure in policy.failures]
    every_failure += [(policy, failure) for policy, failure in other_failures if focus.policy in (None, policy)]
    failures = [
        (policy, failure)
        for policy, failure in every_failure
        if (failure.run == focus.run if focus.run else focus.includes(failure.target))
    ]
    failures.sort(key=lambda pair: pair[1].time, reverse=True)
    names = {"*", *(policy.name for policy in chosen)}
    live = [
        waiver
        for waiver in sorted(waivers, key=lambda waiver: (waiver.spec.expires_at, waiver.metadata.name))
        if waiver.spec.policy in names and _may_apply(focus, waiver.spec.target)
        if now < end_of(waiver, chosen, now)
    ]
    return Snapshot(focus, now, policies=chosen, runs=shown, failures=failures, waivers=live, latest_runs=_latest(runs))


def end_of(waiver: GateWaiver, policies: Iterable[PolicySummary], now: datetime) -> datetime:
    """When the waiver ends, given the limits of the policy that it names. One for `*` ends when it expires."""
    limits = next((policy.waiver_limits for policy in policies if policy.name == waiver.spec.policy), WaiverLimits())
    return lifts_until(waiver, limits, now)


def _latest(runs: Sequence[GateRun]) -> dict[str, GateRun]:
    newest = {(run.subject, run.spec.phase): run for run in oldest_first(runs)}
    return {run.name: run for run in newest.values()}


def _runs(focus: Focus, runs: list[GateRun]) -> list[GateRun]:
    runs = [run for run in runs if focus.covers(run)]
    if focus.detailed:
        latest = _latest(runs)
        return [run for run in runs if not run.status.result.final or run.name in latest]
    finished = [run for run in runs if run.status.result.final][-FINISHED_RUNS_OF_POLICY:] if focus.policy else []
    return [run for run in runs if not run.status.result.final] + finished


def _may_match(focus: Focus, policy: PolicySummary) -> bool:
    """By names alone: labels would take the right to read the object."""
    if focus.policy:
        return policy.name == focus.policy
    if focus.target:
        return may_gate(policy.scope, focus.target)
    return not focus.namespace or policy.scope.may_gate_in(focus.namespace)


def _may_apply(focus: Focus, wanted: WaiverTarget | None) -> bool:
    """Whether the waiver covers some object in the focus. What the focus leaves open is taken from the waiver."""
    if wanted is None or not (focus.target or focus.namespace):
        return True
    named = focus.target
    if named and named.resource.group_kind != NAMESPACE:
        group, kind = named.resource.group_kind
        namespace = named.namespace
        if namespace is None:
            namespace = wanted.namespace or (wanted.kind == "Namespace" and wanted.name) or ""
        target = Target(group=group, kind=kind, namespace=namespace, name=named.name)
    else:
        namespace = named.name if named else focus.namespace or ""
        target = Target(group=wanted.group or "", kind=wanted.kind or "", namespace=namespace, name=wanted.name or "")
    return covers(wanted, target, Target(kind="Namespace", name=namespace) if namespace else None)
