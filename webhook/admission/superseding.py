"""What a request does to earlier runs: it replaces its own requester's, and it outdates other versions of a release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from webhook.admission.decision import Finding, RunUpdate, refusal
from webhook.admission.stored import StoredObjects, has_generated_name
from webhook.api.run import GateRunSpec, Phase, ReleaseRef, Repetition, Result, subject_of
from webhook.checks.context import Context
from webhook.languages.errors import EvaluationError
from webhook.meta.text import first_names
from webhook.meta.times import format_microtime
from webhook.policy.matching import Match
from webhook.runs.attempts import CLIENT_ATTEMPTS, retry_window
from webhook.runs.lookup import RunLookup, RunSummary
from webhook.runs.planning import Plan

_MAX_FIELDS_NAMED = 5


@dataclass(slots=True)
class Superseded:
    updates: list[RunUpdate] = field(default_factory=list)
    repetition: Repetition | None = None
    """For the run that this request starts."""
    denial: Finding | None = None


class Superseding:
    """Every method raises ReadError."""

    def __init__(self, stored: StoredObjects, runs: RunLookup, context: Context, received_at: datetime) -> None:
        self._stored = stored
        self._runs = runs
        self._context = context
        self._received_at = received_at

    def own_runs(self, match: Match, plans: Sequence[Plan]) -> Superseded:
        """Cancels the unfinished runs that this user started for something else on the same object."""
        result = Superseded()
        if match.parent or has_generated_name(match):  # two objects with generated names are never the same one
            return result
        replaced = list(self._replaced(match, plans))
        stamp = {"supersededAt": format_microtime(self._context.now)}
        result.updates = [RunUpdate(run.name, stamp) for run in replaced if not run.result.final]
        max_wait = match.policy.spec.max_wait
        if not (plans and replaced) or self._context.now > replaced[0].spec.asked_at + retry_window(max_wait):
            return result
        history = self._history(match, plans[0].release)
        if any(plan.is_same_change_as(run.spec) and not plan.refills(run.spec) for plan in plans for run in history):
            return result  # this change was sent before, so it is a retry or a return to an earlier edit

        # A mutating webhook that stamps each attempt makes every retry of one command look like a new change.
        last, fields = replaced[0], match.policy.revisions.parts(match.request.target)
        before, change = last.spec.repetition, last.spec.change
        if before and before.fields == fields and change and change.base != self._stored.change(match).base:
            return result  # the request is the same, and it is somebody else who changed the stored object
        result.repetition = Repetition(since=before.since if before else last.spec.asked_at, fields=fields)
        one_attempt = max_wait / CLIENT_ATTEMPTS
        if before and timedelta(seconds=1) <= one_attempt <= self._context.now - before.since:
            result.denial = refusal(match, _keeps_changing(match, before.fields, fields))
            # So that somebody who did mean three different things can simply repeat the command.
            result.updates = [RunUpdate(run.name, stamp) for run in replaced]
        return result

    def other_versions(self, match: Match) -> list[RunUpdate]:
        """Voids the passes of a release's other versions, for a deploy of a member that is being admitted."""
        release = self._release(match)
        if release is None or match.phase is not Phase.PRE_DEPLOY:
            return []
        return [
            RunUpdate(run.name, {"voidedAt": format_microtime(self._context.now)})
            for run in self._history(match, release)
            if run.spec.phase is Phase.PRE_DEPLOY and run.spec.release != release
            if run.result.final and not run.spec.voided_at
        ]

    def _replaced(self, match: Match, plans: Sequence[Plan]) -> Iterator[RunSummary]:
        """Newest first."""
        release = self._release(match)
        for run in [*(self._history(match, release) if release else ()), *self._history(match, None)]:
            spec = run.spec
            unused = not run.result.final or (run.result is Result.PASSED and spec.answered_at is None)
            own = spec.requester == match.request.username and spec.asked_at < self._received_at
            if unused and own and not (spec.superseded_at or spec.revoked) and self._differs(match, plans, spec):
                yield run

    def _differs(self, match: Match, plans: Sequence[Plan], run: GateRunSpec) -> bool:
        if any(plan.refills(run) for plan in plans):
            return True
        if run.release:
            # The members of one chart may carry different versions, so only the member that started the run counts.
            other_version = match.phase is Phase.PRE_DEPLOY and run.release != self._release(match)
            return run.target.has_name_of(match.target) and (run.phase is not match.phase or other_version)
        if run.change is None:  # the first release did not store it, so this may be a retry of that very request
            return False
        return run.target.uid != match.target.uid or not run.change.is_same_as(self._stored.change(match))

    def _history(self, match: Match, release: ReleaseRef | None) -> list[RunSummary]:
        return self._runs.history(subject_of(match.policy.ref, match.target, release), match.policy.uid)

    def _release(self, match: Match) -> ReleaseRef | None:
        template = match.policy.release
        try:
            return template.fill(match.variables(self._context), match.phase) if template else None
        except EvaluationError:
            return None


def _keeps_changing(match: Match, before: dict[str, str], now: dict[str, str]) -> str:
    changed = sorted(pointer for pointer in before.keys() | now.keys() if before.get(pointer) != now.get(pointer))
    where = first_names(changed, _MAX_FIELDS_NAMED) or "what its checks' templates read"
    return (
        f"cannot finish: {match.target} has changed with each of your last three attempts, in {where}, so each "
        "needed a run of its own. If a mutating webhook or a controller writes that, ask an admin to add it to the "
        "policy's ignoreFields. If you changed it yourself, repeat the command"
    )
