"""One case of a GateTest, played through."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from webhook.admission.decide import decide
from webhook.admission.decision import Decision, Effect
from webhook.admission.judging import judge_policy
from webhook.admission.stored import StoredObjects
from webhook.api.run import GateRunStatus, Phase, Result
from webhook.checks.context import Context, Environment
from webhook.languages.errors import UnreadError
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json
from webhook.offline.cluster import OfflineCluster
from webhook.offline.files import InputError
from webhook.offline.policies import PolicySet
from webhook.offline.requests import (
    SECONDS_TO_DECIDE,
    decide_policy_deletion,
    replacing,
    require_namespace,
    require_version,
)
from webhook.offline.testing.model import Expectation
from webhook.offline.testing.results import Difference
from webhook.offline.testing.runs import OfflineRuns, healthy_run
from webhook.policy.compiled import Policy
from webhook.policy.matching import namespace_labels_from
from webhook.policy.request import Request, reference
from webhook.runs.deploys import ObservedRevision, plan_deploy_run

_WORST_FIRST = (Result.FAILED, Result.ERROR, Result.RUNNING, Result.PENDING, Result.PASSED)


@dataclass(frozen=True, slots=True)
class Actual:
    verdict: str
    message: str
    warnings: Sequence[str]
    started: set[str]

    def differences(self, expect: Expectation) -> Iterator[Difference]:
        if self.verdict != (wanted := expect.decision or expect.result):
            actual = f"{self.verdict} ({self.message})" if self.message else self.verdict
            yield Difference("decision" if expect.decision else "result", str(wanted), actual)
        for text in expect.message:
            if text not in self.message:
                yield Difference("message", f'contains "{text}"', self.message or "none")
        warnings = "\n".join(self.warnings)
        if expect.warnings == [] and warnings:
            yield Difference("warnings", "none", warnings)
        for text in expect.warnings or ():
            if text not in warnings:
                yield Difference("warnings", f'contains "{text}"', warnings or "none")
        for field, names in ("started", expect.started), ("jobs", expect.jobs):
            if names is not None and set(names) != self.started:
                yield Difference(field, ", ".join(sorted(names)) or "none", ", ".join(sorted(self.started)) or "none")


class Scenario:
    """Every method raises InputError."""

    def __init__(
        self,
        request: Request,
        policy_set: PolicySet,
        *,
        cluster: OfflineCluster,
        environment: Environment,
        outcomes: Mapping[str, tuple[Result, str]],
        now: datetime,
    ) -> None:
        self._request = request
        self._policy_set = policy_set
        self._policies = policy_set.policies
        self._cluster = cluster
        self._environment = environment
        self._now = now
        # Most fixtures are manifests, which have no status for any rule to judge.
        self._runs = OfflineRuns(policy_set, outcomes, self._context, assume_healthy=not request.target.get("status"))
        require_version(request.target, self._policies)
        require_namespace(request.target, self._policies, self._context())

    def decide(self, healthy_revisions: Sequence[Json]) -> Actual:
        """As a held request is decided: once to start runs, and again when they have got as far as they can."""
        request, context = self._request, self._context()
        if request.stored:
            self._cluster.add([request.stored])
        if deletion := decide_policy_deletion(request, self._policies, context):
            return Actual(deletion.verdict, deletion.message, warnings=[], started=set())
        for obj in healthy_revisions:
            earlier = replacing(request.target, obj)
            self._cluster.add(healthy_run(policy, earlier, context) for policy in self._policies)
        decision = self._decision()
        # With a release, runs follow each other: the release's, the member's own, and more around each `stableFor`.
        for _ in range(1 + sum(len(checks) for policy in self._policies for checks in policy.checks.values())):
            if decision.start:
                self._cluster.add([self._runs.advance(run).to_json() for run in decision.start])
                decision = self._decision()
        return Actual(decision.verdict, decision.message, warnings=decision.warnings, started=self._runs.started)

    def after_deploy(self) -> Actual:
        target, context, ended = self._request.target, self._context(), []
        self._cluster.add([target])
        for policy in self._policies:
            observed, checks = ObservedRevision.of(policy, target, deployed=True), policy.checks[Phase.POST_DEPLOY]
            if checks and observed.covered and self._covers(policy):
                try:
                    run = plan_deploy_run(policy, observed, checks, context).attempt(1, self._now)
                except UnreadError as error:
                    raise InputError(f"policy {policy.ref}: {error}") from None
                ended.append((policy, self._runs.finish(run)))
        return self._worst(ended)

    def after_delete(self) -> Actual:
        """The policies must have no preDeleteChecks: the delete is taken to have gone through."""
        request, context = replace(self._request, dry_run=False), self._context()
        stored, waivers = StoredObjects(None, context.deadline), self._policy_set.waivers
        judged = [
            (policy, judge_policy(policy, request, waivers, context, stored=stored, called=False))
            for policy in self._policies
            if Phase.POST_DELETE in policy.phases
        ]
        # A check after a delete of a Namespace or CRD sees none of its gated contents either.
        contents = [plan.match.target for _, judgement in judged for plan in judgement.records]
        for target in (reference(request.target), *contents):
            self._cluster.remove(target)
        ended = []
        for policy, judgement in judged:
            for finding in Decision(judgement.findings).having(Effect.NOT_RECORDED):
                about = f"check {finding.check}: " if finding.check else ""
                ended.append((policy, GateRunStatus(result=Result.ERROR, message=about + finding.text)))
            ended += [(policy, self._runs.finish(plan.attempt(1, self._now))) for plan in judgement.records]
            if self._covers(policy):  # even if each of its checks is skipped or waived
                ended.append((policy, GateRunStatus(result=Result.PASSED)))
        return self._worst(ended)

    def _worst(self, ended: Sequence[tuple[Policy, GateRunStatus]]) -> Actual:
        results = {status.result for _, status in ended}
        worst = next((result for result in _WORST_FIRST if result in results), "NotRun")
        messages = [f"policy {policy.ref}, {status.message}" for policy, status in ended if status.result != "Passed"]
        return Actual(worst, "\n".join(messages), warnings=[], started=self._runs.started)

    def _decision(self) -> Decision:
        return decide(self._request, lambda: self._policies, self._policy_set.waivers, self._context())

    def _covers(self, policy: Policy) -> bool:
        return policy.scope.covers(self._request.target, namespace_labels_from(self._context()))

    def _context(self) -> Context:
        return Context(self._environment, self._now, Deadline.after(SECONDS_TO_DECIDE))
