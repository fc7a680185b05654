"""What `holdfast wait` works out from the policies, worked out here for those who may not read them."""

from collections.abc import Mapping

from webhook.api.result import LatestDeploy
from webhook.api.run import GateRun, Phase, Target
from webhook.controller.deploys.reconciler import DeployReconciler
from webhook.controller.runs.store import RunStore
from webhook.policy.compiled import Policy
from webhook.policy.store import PolicyStore
from webhook.runs.deploys import ObservedRevision, needs_checks, still_counts


class NotListedError(Exception):
    """A policy's watch has not listed the target's kind yet, as after a restart or an edit."""


class Deploys:
    """It reads nothing but the watches that find deploys, so a Gate's targets are seen as its account sees them."""

    def __init__(self, policies: PolicyStore, runs: RunStore, deploys: DeployReconciler) -> None:
        self._policies = policies
        self._runs = runs
        self._deploys = deploys

    def target_of(self, run: GateRun) -> ObservedRevision | None:
        """None if it is gone or going, or the run's policy no longer checks it. Raises NotListedError."""
        policy = self._policies.of_run(run)
        if policy is None or not policy.tracks_deploys:
            return None
        observed = self._observed(policy, run.spec.target)
        return observed if observed and observed.covered else None

    def latest(
        self,
        run: GateRun,
        observed: ObservedRevision,
        *,
        namespace_labels: Mapping[str, str],
        published: LatestDeploy | None,
    ) -> LatestDeploy | None:
        """None unless this is its policy's newest run, and the policy checks the target."""
        own, newest = self._policies.cached(run.policy), self._newest(run.spec.policy_uid, observed.target)
        if own is None or newest is None or newest.name != run.name:
            return None
        # After a restart, what was said of this very state stands until each watch has caught up.
        known = published.policies if published and published.fingerprint == observed.fingerprint else None
        policies = [
            str(policy.ref)
            for policy in self._policies.all()
            if _covers(policy, observed, namespace_labels) and self._is_due(policy, observed, known)
        ]
        if run.spec.policy not in policies:
            return None
        return LatestDeploy(
            version=observed.target.version,
            fingerprint=observed.fingerprint,
            current=still_counts(run, own, observed, own.checks[Phase.POST_DEPLOY]),
            policies=sorted(policies),
        )

    def _is_due(self, policy: Policy, observed: ObservedRevision, known: list[str] | None) -> bool:
        """In doubt it is, so that one policy's pass never answers for another whose watch is behind."""
        try:
            theirs = None if policy.problems else self._observed(policy, observed.target)
        except NotListedError:
            return known is None or str(policy.ref) in known
        if theirs is None or theirs.fingerprint != observed.fingerprint:
            return True
        return needs_checks(policy, theirs, self._newest(policy.uid, observed.target))

    def _observed(self, policy: Policy, target: Target) -> ObservedRevision | None:
        if not _may_match(policy, target):
            return None
        subscription = self._deploys.subscription_for(policy, target)
        if subscription is None or not subscription.synced:
            raise NotListedError
        observed = subscription.get(target.namespace, target.name)
        return observed if observed and observed.target.uid == target.uid else None

    def _newest(self, policy_uid: str, target: Target) -> GateRun | None:
        return next(reversed(self._runs.deploys_of(policy_uid, target.uid)), None)


def _may_match(policy: Policy, target: Target) -> bool:
    scope = policy.scope
    return scope.covers_name((target.group, target.kind), target.name) and scope.may_gate_in(target.own_namespace)


def _covers(policy: Policy, observed: ObservedRevision, namespace_labels: Mapping[str, str]) -> bool:
    target = observed.target
    metadata = {"name": target.name, "namespace": target.namespace, "labels": observed.labels}
    obj = {"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata}
    return Phase.POST_DEPLOY in policy.phases and policy.scope.covers(obj, lambda _: namespace_labels)
