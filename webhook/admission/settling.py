"""What the runs that a request needs say of it: wait, admit, deny, or start another."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from webhook.admission.decision import Decision, Effect, Finding, RunUpdate, Verdict, failure_text, finding, refusal
from webhook.admission.judging import PendingRun
from webhook.admission.passes import Passes, is_undermined
from webhook.admission.people import People, why_pass_is_not_theirs
from webhook.admission.stored import StoredObjects
from webhook.admission.suggestions import how_to_read_log, how_to_rerun
from webhook.admission.superseding import Superseding
from webhook.api.run import GateRun, Repetition, Result
from webhook.checks.context import Context
from webhook.meta.times import format_microtime, format_time
from webhook.policy.matching import Match
from webhook.runs.attempts import backoff, decides_until
from webhook.runs.lookup import RunLookup
from webhook.runs.planning import Plan

# If the webhook and the controller keep seeing a check differently, this bounds the attempts that it costs.
_REPEAT_AFTER = timedelta(seconds=5)


class Settlement:
    """Adds to one decision. Every method raises ReadError."""

    def __init__(
        self, decision: Decision, context: Context, *, stored: StoredObjects, runs: RunLookup, received_at: datetime
    ) -> None:
        self._decision = decision
        self._now = context.now
        self._received_at = received_at
        self._stored = stored
        self._runs = runs
        self._passes = Passes(stored, runs, context.now, received_at)
        self._superseding = Superseding(stored, runs, context, received_at)
        self._people = People(runs, context)
        self._passed: list[tuple[GateRun, PendingRun]] = []
        self._failed: dict[str, GateRun] = {}
        self._to_start: dict[str, tuple[int, PendingRun]] = {}
        self._superseded: set[str] = set()
        self._repetitions: dict[str, Repetition | None] = {}

    def settle(self, gated: Sequence[Match], pending: Sequence[PendingRun]) -> None:
        # A GatePolicy's if there is one, because a Gate's account may be unable to tell whether the name is taken.
        first = min((run.plan.match for run in pending), key=lambda match: match.policy.scope.home, default=None)
        if first and self._is_name_taken(first):
            return
        for match in gated:
            self._supersede(match, pending)
        newest = self._newest(pending)
        cascade = [newest[run.plan.key] for run in pending if run.plan.match.parent and run.plan.key in newest]
        for run in pending:
            if run.after is None or any(passed.plan.key == run.after for _, passed in self._passed):
                self._look_at(newest.get(run.plan.key), run, cascade if run.plan.match.parent else [])
        # The pass may have been spent by an identical request, whose object was stored only after the first look.
        if first and any(attempt > 1 for attempt, _ in self._to_start.values()):
            self._is_name_taken(first)

    def conclude(self, gated: Sequence[Match]) -> None:
        """No Job starts while anything is failing, and no pass is used on a request that does not go through."""
        decision = self._decision
        if decision.verdict is Verdict.ADMIT:
            uses = {run.name: self._passes.use(run, pending.plan) for run, pending in self._passed}
            decision.answered = list({run.name: run for run, _ in self._passed}.values())
            decision.updates += filter(None, uses.values())
            decision.updates += (update for match in gated for update in self._superseding.other_versions(match))
            return
        if decision.verdict is Verdict.WAIT:
            decision.start = [self._new_attempt(number, pending) for number, pending in self._to_start.values()]
        decision.answered = list(self._failed.values())
        for run in decision.answered:
            if run.spec.answered_at is None:
                noted = {"answeredAt": format_microtime(self._now)}
                decision.updates.append(RunUpdate(run.name, noted, run.metadata.resource_version))

    def _is_name_taken(self, match: Match) -> bool:
        """Admitting such a create would not do: it succeeds, unchecked, if a delete comes in between."""
        if match.request.operation == "CREATE" and self._stored.exists(match):
            self._decision.exists = match.target
        return self._decision.exists is not None

    def _supersede(self, match: Match, pending: Sequence[PendingRun]) -> None:
        plans = [run.plan for run in pending if run.plan.match is match]
        superseded = self._superseding.own_runs(match, plans)
        self._decision.updates += superseded.updates
        self._superseded.update(update.name for update in superseded.updates)
        self._decision.findings += filter(None, [superseded.denial])
        self._repetitions.update((plan.key, superseded.repetition) for plan in plans)

    def _newest(self, pending: Sequence[PendingRun]) -> dict[str, GateRun]:
        """By key. A run that the first release stored under another key stands in until there is a new one."""
        newest = self._runs.newest_attempts(run.plan.key for run in pending)
        former = {run.plan.former_key: run.plan.key for run in pending if run.plan.key not in newest}
        found = self._runs.newest_attempts(filter(None, former))
        return newest | {former[key]: run for key, run in found.items() if run.spec.change is None}

    def _look_at(self, run: GateRun | None, pending: PendingRun, cascade: Sequence[GateRun]) -> None:
        decision, plan, match = self._decision, pending.plan, pending.plan.match
        decision.keys.update((plan.key, run.spec.key) if run else (plan.key,))
        if refused := self._people.standing_refusal(plan, run):
            self._fail(refused, pending)
            return
        if run and self._was_superseded_meanwhile(run, plan):
            text = f"has stopped (run {run.name}): you have since sent another request for {match.target}"
            decision.findings.append(refusal(match, text, run=run.name))
            return
        if run and is_undermined(run, pending) and not run.spec.voided_at:
            decision.updates.append(RunUpdate(run.name, {"voidedAt": format_microtime(self._now)}))

        passed = run is not None and run.status.result is Result.PASSED
        if run is None or self._is_over(run, plan, cascade):
            run = self._start_after(run, pending)
        elif _is_overtaken(run, pending):
            decision.disputed |= passed
            if _unstable(pending) or self._now >= (run.status.finished_at or self._now) + _REPEAT_AFTER:
                run = self._start_after(run, pending)
        elif passed and self._passes.is_spent(run, plan):
            run = self._start_after(run, pending)
        elif passed:
            self._passed.append((run, pending))
            decision.findings += filter(None, [why_pass_is_not_theirs(run, plan)])
            return
        elif run.status.result.failed:
            self._fail(run, pending)
            return
        if not any(found.run == run.name for found in decision.findings):
            self._people.note_sender(run, plan, decision)
            decision.findings.append(self._people.wait(run, pending) or _wait(run, pending))
        decision.waiting_since = min(decision.waiting_since or self._now, run.spec.asked_at)

    def _fail(self, run: GateRun, pending: PendingRun) -> None:
        if run.name not in self._failed:  # the members of a release fail together
            self._decision.findings.append(_denial(run, pending, self._now))
        self._failed[run.name] = run

    def _is_over(self, run: GateRun, plan: Plan, cascade: Sequence[GateRun]) -> bool:
        if plan.refills(run.spec) and (run.status.result.final or run.name in self._superseded):
            return True
        return self._now >= decides_until(run, plan.match.policy.spec.max_wait, cascade)

    def _was_superseded_meanwhile(self, run: GateRun, plan: Plan) -> bool:
        """If a request that is being held started its run again, it and the newer one would cancel each other."""
        spec = run.spec
        own = spec.requester == plan.match.request.username and spec.target.has_name_of(plan.match.target)
        own = own and not plan.refills(spec)  # then this is the newer request
        return own and spec.superseded_at is not None and spec.superseded_at > self._received_at

    def _start_after(self, run: GateRun | None, pending: PendingRun) -> GateRun:
        plan = pending.plan
        number = run.spec.attempt + 1 if run and run.spec.key == plan.key else 1
        self._to_start.setdefault(plan.key, (number, pending))
        return plan.attempt(number, self._now)

    def _new_attempt(self, number: int, pending: PendingRun) -> GateRun:
        plan = pending.plan
        run = plan.attempt(number, self._now)
        sources = self._passes.inheritable(pending, run)
        spec = run.spec.replace(
            checks=[ref.replace(inherit_from=sources.get(ref.name)) for ref in run.spec.checks],
            change=run.spec.change and self._stored.stamped(plan.match, run.spec.change),
            repetition=self._repetitions.get(plan.key),
        )
        return run.replace(spec=spec)


def _is_overtaken(run: GateRun, pending: PendingRun) -> bool:
    """A finished run no longer decides if a check that is judged for each request now comes out differently."""
    if run.status.result is Result.PASSED:
        return bool(pending.unmet)
    ended_by = run.status.current_check if run.status.result.failed else None
    judged = {check.name for check in pending.plan.checks if not check.needs_run}
    return ended_by is not None and ended_by.name in judged and ended_by.name not in pending.unmet


def _unstable(pending: PendingRun) -> set[str]:
    """The checks with `stableFor` that do not pass now. However soon they recover, their count must start again."""
    return {check.name for check in pending.plan.checks if check.stable_for and check.name in pending.unmet}


def _denial(run: GateRun, pending: PendingRun, now: datetime) -> Finding:
    """The words stay the same from one denial to the next, or Argo CD takes each for a new condition."""
    check, spec = run.status.current_check, run.spec
    text = failure_text(check.message if check else run.status.message, judged=run.status.result is Result.FAILED)
    if check and check.name in pending.unmet.keys() - _unstable(pending):
        again = "A repeat passes this check as soon as that changes"
    else:
        after = format_time(run.status.stands_until or (spec.answered_at or now) + backoff(run))
        again = f"It will run again on a request after {after}, or {how_to_rerun(run)}"
    text = f"{text}\nThat was run {run.name}, for {_about(pending)}. {again}{how_to_read_log(run)}"
    return refusal(pending.plan.match, text, check=check.name if check else "", run=run.name)


def _wait(run: GateRun, pending: PendingRun) -> Finding:
    unmet = pending.unmet
    check = None if run.status.result.final else run.status.current_check
    name = check.name if check else next(iter(unmet), pending.plan.checks[0].name)
    reason = unmet[name].message if name in unmet else check and check.message
    text = f"has not finished (run {run.name}): {reason or 'waiting for the controller to start it'}"
    return finding(Effect.WAITING, pending.plan.match, text, check=name, run=run.name)


def _about(pending: PendingRun) -> str:
    target, release = pending.plan.match.target, pending.plan.release
    return f"{target} and the rest of release {release.name} {release.version}".rstrip() if release else str(target)
