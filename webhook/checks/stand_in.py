"""Offline, a check that is carried out once ends as the test says it does."""

from webhook.api.run import CheckStatus, Result
from webhook.checks.check import CompiledCheck, Runner, StandIns, outcome_key
from webhook.checks.step import Progress, Step
from webhook.languages.errors import EvaluationError


class StatedOutcome(Runner[CompiledCheck]):
    """The stand-in for any remembered kind. Its templates are still filled in, so that a test finds faults."""

    def __init__(self, stand_ins: StandIns, cluster: str = "") -> None:
        self._stand_ins = stand_ins
        self._cluster = cluster

    def advance(self, check: CompiledCheck, step: Step) -> Progress[CheckStatus]:
        try:
            check.filled(step.variables)
        except EvaluationError as error:
            return step.ended(Result.ERROR, str(error))
        self._stand_ins.started.add(check.name)
        stated, keys = self._stand_ins.outcomes, (outcome_key(self._cluster, check.name), outcome_key(self._cluster))
        result, message = next((stated[key] for key in (*keys, check.name) if key in stated), (Result.RUNNING, ""))
        message = message or f"its {check.noun}'s result is {result}"
        step = step.begin(check.timeout).with_status(tries=1)
        return step.ended(result, message) if result.final else step.waiting(message)
