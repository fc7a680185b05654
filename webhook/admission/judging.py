"""What one policy says of a request without any run: waivers, rollbacks, and every check that is judged at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from webhook.admission.decision import Effect, Finding, failure_text, finding, refusal
from webhook.admission.grace import Grace, find_grace
from webhook.admission.stored import StoredObjects
from webhook.admission.suggestions import or_waive
from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Phase, ReleaseRef, Result
from webhook.api.waiver import GateWaiver
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.checks.outcome import PASSED, Outcome, State, errored
from webhook.kube.errors import Busy, ReadError
from webhook.languages.errors import BusyError, EvaluationError
from webhook.meta.labels import equal
from webhook.meta.objects import NAMESPACE
from webhook.meta.times import format_duration, format_time
from webhook.policy.compiled import Policy
from webhook.policy.matching import Match, find_matches
from webhook.policy.request import Request
from webhook.policy.waivers import find_waiver, lifts_until, why_not_lifted
from webhook.runs.lookup import RunLookup
from webhook.runs.planning import Plan, plan_record, plan_release_run, plan_run


@dataclass(frozen=True, slots=True)
class PendingRun:
    """A run that must pass before the request can be admitted."""

    plan: Plan
    unmet: dict[str, Outcome] = field(default_factory=dict)
    """Its checks with a `timeout` that do not pass at this moment."""
    after: str | None = None
    """With a release, the key of the run that must pass before this one starts."""


@dataclass(slots=True)
class Judgement:
    findings: list[Finding] = field(default_factory=list)
    gated: list[Match] = field(default_factory=list)
    """The matches whose preDeployChecks or preDeleteChecks applied."""
    pending: list[PendingRun] = field(default_factory=list)
    """Listed in a dry run too, though none is started."""
    records: list[Plan] = field(default_factory=list)
    must_record: bool = False
    graces: list[Grace] = field(default_factory=list)
    """To note if the request is admitted."""
    checks_timed: list[tuple[PolicyRef, Phase, str, float]] = field(default_factory=list)


def judge_policy(
    policy: Policy,
    request: Request,
    waivers: Sequence[GateWaiver],
    context: Context,
    *,
    stored: StoredObjects,
    called: bool,
    only_enforced: bool = False,
) -> Judgement:
    """`only_enforced` is for another policy's answer. A warning or an audit is left to this policy's own webhook."""
    context = context.for_policy(policy.ref)
    judge = _Judge(waivers, context, stored)
    try:
        matches = find_matches(policy, request, context, called=called)
    except ReadError as error:
        match = Match.in_doubt(policy, _phase_in_doubt(policy, request), request)
        if match.enforces or not only_enforced:
            judge.cannot_tell(match, error)
    else:
        for match in matches:
            if match.enforces or not only_enforced:
                judge.judge(match)
    return judge.judgement


class _Judge:
    def __init__(self, waivers: Sequence[GateWaiver], context: Context, stored: StoredObjects) -> None:
        self.judgement = Judgement()
        self._note = self.judgement.findings.append
        self._waivers = waivers
        self._context = context
        self._stored = stored

    def cannot_tell(self, match: Match, error: ReadError) -> None:
        text, busy = f"cannot tell what this request affects: {error}", isinstance(error, Busy)
        if match.phase is Phase.POST_DELETE:
            self.judgement.must_record |= match.enforces
            self._note(not_recorded(match, text, busy=busy))
        elif not self._is_waived(match, ""):
            self._note(refusal(match, text, blocked=True, busy=busy))

    def judge(self, match: Match) -> None:
        policy = match.policy
        if match.phase is Phase.POST_DELETE:
            self.judgement.must_record |= match.enforces
            self._plan_record(match)
        elif policy.scope.home and match.parent and self._is_waived(match, ""):
            return  # before any expression, or a costly one could use up the time of an admin's Namespace delete
        elif not (match.leaving or policy.problems):
            self.judgement.gated.append(match)
            self._judge_checks(match, self._unless_rolled_back(match, _applicable(match)))
        elif not self._is_waived(match, ""):
            text = (
                f"is sticky: this change would take {match.target} out of its gate. "
                f"Leave the labels as they are{or_waive(policy)}"
                if match.leaving
                else f"does not compile, so its gate is shut: {policy.problems[0]}"
            )
            self._note(refusal(match, text))
            self._explain_limits(match, "")

    def _is_waived(self, match: Match, check: str) -> bool:
        """Each use of a waiver is noted."""
        if waiver := find_waiver(self._waivers, match, check, self._context.now):
            until = format_time(lifts_until(waiver, match.policy.waiver_limits, self._context.now))
            text = f"is waived by GateWaiver {waiver.metadata.name} until {until}: {waiver.spec.reason}"
            self._note(finding(Effect.WAIVED, match, text, check=check, waiver=waiver))
        return waiver is not None

    def _explain_limits(self, match: Match, check: str) -> None:
        """Whoever made a waiver and is still kept out needs to know why."""
        if match.enforces and (text := why_not_lifted(self._waivers, match, check, self._context.now)):
            self._note(finding(Effect.NOT_WAIVED, match, text, check=check))

    def _unless_rolled_back(self, match: Match, checks: list[CompiledCheck]) -> list[CompiledCheck]:
        """Those of the checks that are left to judge."""
        old, revisions = match.request.old_target, match.policy.revisions
        if old is None or not match.policy.spec.allow_rollback:
            return checks
        revision = revisions.of_rollout(match.request.target)
        if revision == revisions.of_rollout(old):
            return checks
        try:
            runs = RunLookup(self._context).labelled(equal(names.REVISION_LABEL, revision))
        except Busy as error:
            self._note(refusal(match, f"cannot tell whether this is a rollback: {error}", blocked=True, busy=True))
            return []
        except ReadError:
            return checks  # it is then judged like any other deploy
        if proof := next((run for run in runs if _proves_healthy(run, match)), None):
            checks = [check for check in checks if check.asks_people]
            but = f" but {', '.join(check.name for check in checks)}" if checks else ""
            text = f"skipped its checks{but}: this is a rollback to a revision that was Healthy (run {proof.name})"
            self._note(finding(Effect.ROLLED_BACK, match, text, run=proof.name))
        return checks

    def _judge_checks(self, match: Match, checks: list[CompiledCheck]) -> None:
        if not checks:
            return
        variables = match.variables(self._context)
        slow: list[CompiledCheck] = []
        unmet: dict[str, Outcome] = {}
        applies = busy = False
        deleted_namespace = _deleted_namespace(match)
        for check in checks:
            settled = check.precondition(variables)
            if (settled and settled.admits) or self._is_waived(match, check.name):
                continue
            if deleted_namespace and not settled:
                settled = check.why_futile(deleted_namespace, variables, self._context)
            if check.side_effect and match.request.dry_run and not settled:
                text = f"was not run in this dry run: it would {check.side_effect}"
                self._note(finding(Effect.NOT_RUN, match, text, check=check.name))
                continue
            outcome = settled or self._outcome(match, check, variables)
            applies, busy = True, busy or outcome.busy
            if not outcome.admits:
                self._explain_limits(match, check.name)
            if outcome.admits and outcome.message:
                text = f"passed only because of onError: Pass: {outcome.message}"
                self._note(finding(Effect.TOLERATED, match, text, check=check.name, blocked=True))
            if check.takes_time and match.enforces and not (settled or outcome.busy):
                slow.append(check)
                if not (check.remembered or outcome.admits):
                    unmet[check.name] = outcome
            elif not outcome.admits and outcome.state is not State.PENDING:
                self._refuse(match, check.name, outcome)
        try:
            release = match.policy.release.fill(variables, match.phase) if match.policy.release and applies else None
        except EvaluationError as error:
            self._refuse(match, "", errored(error))
            return
        # Which run is needed depends on every check, so none is planned while one of them cannot be told.
        if not busy and (unmet or any(check.needs_run for check in slow)):
            self._plan_runs(match, slow, unmet, release)

    def _outcome(self, match: Match, check: CompiledCheck, variables: Variables) -> Outcome:
        monotonic = self._context.deadline.monotonic
        started = monotonic()
        outcome = check.judge(variables, self._context)
        if not check.remembered:
            self.judgement.checks_timed.append((match.policy.ref, match.phase, outcome.state, monotonic() - started))
        return self._with_grace(match, check, variables, outcome) if check.grace else outcome

    def _with_grace(self, match: Match, check: CompiledCheck, variables: Variables, outcome: Outcome) -> Outcome:
        try:
            grace = find_grace(match, check, variables, self._context, stored=self._stored, passing=outcome.admits)
        except (ReadError, BusyError) as error:
            if outcome.admits or not isinstance(error, Busy | BusyError):
                return outcome
            return errored(BusyError(f"cannot tell whether its release has begun: {error}"))
        if grace is None or not (outcome.admits or grace.until):
            return outcome
        if not match.request.dry_run:
            self.judgement.graces.append(grace)
        if not outcome.admits and grace.until:
            text = f"lets a release that has begun go on until {format_time(grace.until)}, although {outcome.message}"
            self._note(finding(Effect.FINISHING, match, text, check=check.name))
        return PASSED

    def _refuse(self, match: Match, check: str, outcome: Outcome) -> None:
        text = failure_text(outcome.message, judged=outcome.state is State.FAIL)
        self._note(refusal(match, text, check=check, blocked=outcome.blocked, busy=outcome.busy))

    def _plan_runs(
        self, match: Match, checks: list[CompiledCheck], unmet: dict[str, Outcome], release: ReleaseRef | None
    ) -> None:
        try:
            self.judgement.pending += self._pending_runs(match, checks, unmet, release)
        except EvaluationError as error:
            self._refuse(match, _first_unfillable(checks, match.variables(self._context)).name, errored(error))
            return
        except Busy as error:
            self._note(refusal(match, f"cannot read its target: {error}", blocked=True, busy=True))
            return
        # A dry run is admitted, or Flux would never send the real request.
        if match.request.dry_run:
            for check in checks:
                if text := _dry_run_warning(check, unmet):
                    self._note(finding(Effect.NOT_RUN, match, text, check=check.name))

    def _pending_runs(
        self, match: Match, checks: list[CompiledCheck], unmet: dict[str, Outcome], release: ReleaseRef | None
    ) -> list[PendingRun]:
        change = self._stored.change(match)
        if release is None:
            return [PendingRun(plan_run(match, checks, change, self._context), unmet)]
        # A member waits for its own checks by itself. The release's run holds the Jobs that come before the first of
        # those which it does not pass yet, so the order of the list still holds.
        pending: list[PendingRun] = []
        shared: list[CompiledCheck] = []

        def add(plan: Plan, unmet: dict[str, Outcome]) -> None:
            pending.append(PendingRun(plan, unmet, after=pending[-1].plan.key if pending else None))

        # Only a run can tell that a check is stable, so those have runs of their own, between the others.
        for must_be_stable, group in groupby(checks, lambda check: bool(check.stable_for)):
            stretch = list(group)
            reached = takewhile(lambda check: check.name not in unmet, stretch)
            if more := [check for check in reached if check.remembered]:
                # No run inherits an approval, and the run that has it must pass in any case.
                shared = [*(check for check in shared if not check.asks_people), *more]
                add(plan_release_run(match, shared, change, release, self._context), {})
            own = [check for check in stretch if not check.remembered]
            failing = {check.name: unmet[check.name] for check in own if check.name in unmet}
            if must_be_stable or failing:
                add(plan_run(match, own, change, self._context), failing)
            if failing:
                break
        return pending

    def _plan_record(self, match: Match) -> None:
        """A fault in the policy does not keep the delete from going ahead."""
        if match.request.dry_run:
            return
        variables = match.variables(self._context)
        try:
            if match.policy.problems:
                raise EvaluationError(f"it does not compile: {match.policy.problems[0]}")
            checks = []
            for check in _applicable(match):
                settled = check.precondition(variables)
                if settled and settled.busy:
                    raise BusyError(settled.message)
                if settled and not settled.admits:
                    text = f"will not run: {settled.message}"
                    self._note(finding(Effect.NOT_RECORDED, match, text, check=check.name))
                elif not settled and not self._is_waived(match, check.name):
                    checks.append(check)
            if checks:
                self.judgement.records.append(plan_record(match, checks, self._context))
        except EvaluationError as error:
            busy = isinstance(error, BusyError)
            self._note(not_recorded(match, f"will not run its postDeleteChecks: {error}", busy=busy))


def not_recorded(match: Match, text: str, *, busy: bool = False) -> Finding:
    """The delete waits for a busy API server, because the object is about to be gone and nothing would ask again."""
    effect = Effect.WAITING if busy and match.enforces else Effect.NOT_RECORDED
    return finding(effect, match, text, blocked=busy)


def _dry_run_warning(check: CompiledCheck, unmet: dict[str, Outcome]) -> str:
    if check.remembered:
        return f"was not run in this dry run: it is a {check.noun}"
    if check.name in unmet:
        return f"would hold a real request: {unmet[check.name].message}"
    if check.stable_for:
        return f"would hold a real request: it must keep passing for {format_duration(check.stable_for)}"
    return ""


def _phase_in_doubt(policy: Policy, request: Request) -> Phase:
    if request.operation != "DELETE":
        return Phase.PRE_DEPLOY
    return Phase.PRE_DELETE if Phase.PRE_DELETE in policy.phases else Phase.POST_DELETE


def _applicable(match: Match) -> list[CompiledCheck]:
    return [check for check in match.policy.checks[match.phase] if check.source.cascade or not match.parent]


def _deleted_namespace(match: Match) -> str:
    """The name of the Namespace that the request deletes, if it does."""
    deleted = (match.parent or match.target) if match.phase.deletes else None
    return deleted.name if deleted and (deleted.group, deleted.kind) == NAMESPACE else ""


def _proves_healthy(run: GateRun, match: Match) -> bool:
    spec = run.spec
    same = (spec.policy_uid, spec.phase, spec.target.uid) == (match.policy.uid, Phase.POST_DEPLOY, match.target.uid)
    return same and run.status.result is Result.PASSED and not spec.revoked


def _first_unfillable(checks: list[CompiledCheck], variables: Variables) -> CompiledCheck:
    for check in checks:
        try:
            check.filled(variables)
        except EvaluationError:
            return check
    return checks[0]
