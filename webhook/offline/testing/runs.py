"""Takes a case's runs through the controller's own state machine, with each kind's stand-in for its runner."""

from collections.abc import Callable, Mapping

from webhook.api.run import GateRun, GateRunStatus, Result
from webhook.checks.check import StandIns
from webhook.checks.context import Context
from webhook.checks.runners import Runners
from webhook.meta.objects import Json
from webhook.offline.policies import PolicySet
from webhook.policy.compiled import Policy
from webhook.runs.deploys import ObservedRevision, plan_deploy_run
from webhook.runs.machine import RunMachine


class OfflineRuns:
    """The time and the objects never change, so a run that makes no progress in one step never will."""

    def __init__(
        self,
        policies: PolicySet,
        outcomes: Mapping[str, tuple[Result, str]],
        new_context: Callable[[], Context],
        *,
        assume_healthy: bool = False,
    ) -> None:
        self.started: set[str] = set()
        """The names of the checks whose stand-ins have begun."""
        self._new_context = new_context
        self._runs: dict[str, GateRun] = {}
        runners = Runners.offline(StandIns(outcomes, self.started))
        self._machine = RunMachine(policies=policies, runs=self, runners=runners, assume_healthy=assume_healthy)

    def live(self, name: str) -> GateRun | None:
        return self._runs.get(name)

    def all(self) -> list[GateRun]:
        return list(self._runs.values())

    def advance(self, run: GateRun) -> GateRun:
        """Steps the run as far as it gets before any timeout runs out."""
        # Without its change, an object of the target's name in the case's state is not taken for a later write.
        stepped = run.replace(spec=run.spec.replace(change=None))
        while not stepped.status.result.final:
            status = self._machine.step(stepped, self._new_context()).status
            if status == stepped.status:
                break
            stepped = stepped.replace(status=status)
        self._runs[run.name] = run.replace(status=stepped.status)
        return self._runs[run.name]

    def finish(self, run: GateRun) -> GateRunStatus:
        """How it ends once the timeout of the check that it waits for has run out."""
        run = self.advance(run)
        waiting = run.status.current_check
        if run.status.result.final or waiting is None:
            return run.status
        # The deadline moves and not the clock, so that rules see the case's `now`.
        overdue = waiting.replace(deadline=self._new_context().now)
        checks = [overdue if check is waiting else check for check in run.status.checks]
        ended = self.advance(run.replace(status=run.status.replace(checks=checks))).status
        return ended.replace(message=run.status.message)  # no time has passed, so it must not say "after waiting"


def healthy_run(policy: Policy, obj: Json, context: Context) -> Json:
    """What the controller records when a revision becomes Healthy."""
    run = plan_deploy_run(policy, ObservedRevision.of(policy, obj, deployed=True), [], context).attempt(1, context.now)
    return run.replace(status=GateRunStatus(result=Result.PASSED, finished_at=context.now)).to_json()
