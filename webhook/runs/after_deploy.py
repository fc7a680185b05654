"""A step of a run after a deploy, which follows its target until that is Healthy."""

from collections.abc import Callable
from dataclasses import replace

from webhook.api.run import CheckStatus, GateRunStatus, Phase, Result, Target
from webhook.checks.check import TIMEOUT_AFTERWARDS, CompiledCheck
from webhook.checks.objects.health import judge_deployed
from webhook.checks.outcome import PASSED, Outcome, errored, failed
from webhook.checks.runners import Runners
from webhook.checks.step import Progress, Step
from webhook.kube.errors import ReadError
from webhook.languages.errors import EvaluationError, UnreadError
from webhook.languages.health import is_observed, why_unobserved
from webhook.meta.objects import Json, describe, dig, is_terminating
from webhook.policy.compiled import Policy
from webhook.runs.clusters import with_clusters_fixed
from webhook.runs.ending import RunEndedError, roll_up
from webhook.runs.target import read_target, selection_of


class AfterDeploy:
    def __init__(self, runners: Runners, has_status: Callable[[Target], bool], *, assume_healthy: bool = False) -> None:
        """`assume_healthy` is for offline tests, whose target may be a manifest that no controller has seen."""
        self._assume_healthy = assume_healthy
        self._runners = runners
        self._has_status = has_status

    def advance(self, policy: Policy, step: Step) -> Progress[GateRunStatus]:
        """Raises RunEndedError."""
        spec = step.run.spec
        check = policy.check(Phase.POST_DEPLOY, step.status.name)
        assert check, "a run whose check has gone is cancelled before this"
        try:
            target = read_target(spec.target, step.context, policy)
        except ReadError as error:
            if step.status.tries:  # a Job that is running must be seen to its end
                return roll_up(step, self._runners.advance(check, step))
            return roll_up(step, self._wait(check, step, errored(error)))
        if target is None or is_terminating(target):
            raise RunEndedError(Result.CANCELLED, f"{spec.target} has been deleted")
        if policy.revisions.of_rollout(target) != spec.revision:
            raise RunEndedError(Result.CANCELLED, f"{describe(target)} has a newer revision")

        step = replace(step, variables=policy.with_release({**step.variables, "target": target}, Phase.POST_DEPLOY))
        step = with_clusters_fixed(step, policy)
        progress = roll_up(step, self._advance_check(check, policy, step, target))
        status = progress.status
        if is_observed(target) and not step.status.tries:
            status = status.replace(target_generation=dig(target, "metadata", "generation"))
        return Progress(status, progress.requeue_after, (*progress.watch, selection_of(spec.target)))

    def _advance_check(self, check: CompiledCheck, policy: Policy, step: Step, target: Json) -> Progress[CheckStatus]:
        if step.status.tries:
            return self._runners.advance(check, step)
        try:
            policy.record(step.variables)  # promotion reads it, so a run without it must not pass
        except UnreadError as error:
            return self._wait(check, step, errored(error))
        except EvaluationError as error:
            raise RunEndedError(Result.ERROR, str(error)) from None
        settled = check.precondition(step.variables)
        if settled and settled.blocked:
            return self._wait(check, step, settled)
        if settled and not settled.admits:
            return step.ended(Result.ERROR, settled.message)
        step = step.with_status(skipped=settled is not None)
        if not self._assume_healthy and (lag := why_unobserved(target)):
            unobserved = failed(f"the controller of {describe(target)} has not observed this generation: {lag}")
            return self._wait(check, step, unobserved)

        needs_health = check.source.wait_for_healthy and not self._assume_healthy
        health = self._health(check, step, target) if needs_health else PASSED
        if settled and health.admits:
            return step.begin(check.timeout).ended(Result.PASSED, "skipped: its `when` is false")
        if settled or (check.needs_run and not health.admits):
            return self._wait(check, step, health)
        if check.remembered:
            return self._runners.advance(check, step.with_status(deadline=None))  # its own timeout has not begun
        progress = self._runners.advance(check, step)
        # The check's own reason says more than the target's health does, but it passes only on a Healthy target.
        if progress.status.result is Result.PASSED and not health.admits:
            return self._wait(check, step, health)
        return progress

    def _health(self, check: CompiledCheck, step: Step, target: Json) -> Outcome:
        # A kind with no health rule waits for a status only if it has that subresource. This covers built-in kinds too.
        ruleless = not (target.get("status") or step.context.environment.health.has_rule(target))
        optional = check.source.status_optional or (ruleless and not self._has_status(step.run.spec.target))
        return judge_deployed(target, step.context, status_optional=optional)

    def _wait(self, check: CompiledCheck, step: Step, outcome: Outcome) -> Progress[CheckStatus]:
        if not step.run.status.active:  # while its target was Healthy, it may have been queued or counting
            self._runners.release(step.run.name)
        return step.until_passed(outcome, max(check.timeout, TIMEOUT_AFTERWARDS) if check.remembered else check.timeout)
