"""The life of a run. Each step returns a new status, and the caller saves that before asking for another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import CheckStatus, GateRun, GateRunStatus, Phase, Result, Target
from webhook.api.waiver import GateWaiver
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.checks.outcome import errored
from webhook.checks.runners import Runners
from webhook.checks.step import POLL, Progress, Step, soonest
from webhook.kube.errors import ReadError
from webhook.kube.selection import Selection, confined
from webhook.languages.cel import DEADLINE
from webhook.meta.objects import is_terminating
from webhook.policy.compiled import Policy
from webhook.policy.inputs import inputs_of, namespace_input
from webhook.policy.request import Request
from webhook.policy.waivers import find_waiver_of_run
from webhook.runs.after_deploy import AfterDeploy
from webhook.runs.attempts import FOR_EVER, cascade_of, decides_until
from webhook.runs.clusters import with_clusters_fixed
from webhook.runs.ending import RunEndedError, finish, roll_up
from webhook.runs.target import follow_target, read_target, selection_of

# A delete is over within 34 s of being admitted, but another gate may keep its client retrying, which renews this.
DELETE_EXPECTED_WITHIN = timedelta(minutes=2)
_GIVE_UP_ON_DELETE_AFTER = timedelta(hours=24)
_POLL_SLOWLY = 30.0


class Policies(Protocol):
    def cached(self, ref: PolicyRef) -> Policy | None: ...

    def live(self, ref: PolicyRef) -> Policy | None: ...


class Runs(Protocol):
    def live(self, name: str) -> GateRun | None: ...

    def all(self) -> list[GateRun]: ...


class RunMachine:
    def __init__(
        self,
        *,
        policies: Policies,
        runs: Runs,
        runners: Runners,
        waivers: Callable[[], Sequence[GateWaiver]] = tuple,
        has_status: Callable[[Target], bool] = lambda _: True,
        assume_healthy: bool = False,
    ) -> None:
        self._policies = policies
        self._runs = runs
        self._runners = runners
        self._waivers = waivers
        self._after_deploy = AfterDeploy(runners, has_status, assume_healthy=assume_healthy)

    def step(self, run: GateRun, context: Context) -> Progress[GateRunStatus]:
        """Takes the first of these that changes anything: noting a change of the target, cleaning up, advancing."""
        context = context.for_policy(run.policy)
        delay, watch = None, set[Selection]()
        for stage in (self._follow_target, self._clean_up, self._expire if run.status.result.final else self._advance):
            progress = stage(run, context)
            delay, watch = soonest(delay, progress.requeue_after), watch.union(progress.watch)
            if progress.status != run.status:
                break
        return Progress(progress.status, delay, tuple(_watchable(watch, run.policy)))

    def _follow_target(self, run: GateRun, context: Context) -> Progress[GateRunStatus]:
        return follow_target(run, self._policies.cached(run.policy), context)

    def _clean_up(self, run: GateRun, context: Context) -> Progress[GateRunStatus]:
        if run.status.cleaned_up:
            return Progress(run.status)
        # A kept Job goes when the target is deleted, because its Pod would block the deletion of a mounted claim.
        follows = run.status.result.failed and run.spec.phase is not Phase.POST_DELETE and bool(run.spec.target.uid)
        keep = not (follows and _is_deleted(run.spec.target, context))
        steps = [self._runners.clean_up(run, status, context.now, keep=keep) for status in run.status.checks]
        return Progress(
            run.status.replace(checks=[step.status for step in steps]),
            soonest(*(step.requeue_after for step in steps), _POLL_SLOWLY if follows else None),
            (selection_of(run.spec.target),) if follows else (),
        )

    def _expire(self, run: GateRun, context: Context) -> Progress[GateRunStatus]:
        spec, status = run.spec, run.status
        unused = status.result is Result.PASSED and spec.answered_at is None
        if not unused or run.is_void or status.expired or spec.valid_for is None:
            return Progress(status)
        cascade = cascade_of(run, self._runs.all()) if spec.cascade else ()
        until = decides_until(run, max_wait=timedelta(), cascade=cascade)  # maxWait counts only for a used pass
        if until <= context.now:
            return Progress(status.replace(expired=True))
        return Progress(status, _POLL_SLOWLY if until == FOR_EVER else (until - context.now).total_seconds())

    def _advance(self, run: GateRun, context: Context) -> Progress[GateRunStatus]:
        run = run.replace(status=run.status.replace(checks=run.check_statuses))
        try:
            policy = self._policy(run)
            current = next((status for status in run.status.checks if not status.result.final), None)
            if current is None:  # it only records that a revision was seen to be Healthy
                raise RunEndedError(Result.PASSED, f"{run.spec.target} was Healthy at this revision")
            check = policy.check(run.spec.phase, current.name)
            step = Step(run, current, _variables(run, check, policy, context), context)
            if run.spec.phase is Phase.POST_DEPLOY:
                return self._after_deploy.advance(policy, step)
            step = with_clusters_fixed(step, policy)
            if run.spec.phase is Phase.POST_DELETE and run.status.started_at is None:
                return _await_deletion(step)
            return roll_up(step, self._advance_check(check, policy, step) if check else _skip_removed(step))
        except RunEndedError as end:
            return Progress(finish(run.status, end.result, str(end), context.now))

    def _policy(self, run: GateRun) -> Policy:
        if run.spec.revoked:
            raise RunEndedError(Result.CANCELLED, "it was revoked, so that its checks run again")
        if run.spec.superseded_at:
            raise RunEndedError(Result.CANCELLED, f"{run.spec.requester} has sent a newer request")
        policy = self._policies.cached(run.policy)
        if _why_obsolete(run, policy):  # or the webhook has simply seen a newer policy than this cache has
            policy = self._policies.live(run.policy)
        if (reason := _why_obsolete(run, policy)) or policy is None:
            raise RunEndedError(Result.CANCELLED, reason)
        return policy

    def _advance_check(self, check: CompiledCheck, policy: Policy, step: Step) -> Progress[CheckStatus]:
        run = step.run
        waivable = run.spec.phase.gates and policy.is_waivable(run.spec.phase, check.name)
        waiver = waivable and find_waiver_of_run(self._waivers(), run, check.name, policy.waiver_limits, step.now)
        if waiver:
            raise RunEndedError(Result.CANCELLED, f"check {check.name} is waived by GateWaiver {waiver.metadata.name}")
        if inherited := self._inherit(step):
            return inherited
        if unread := check.why_unread(step.variables):
            return step.until_passed(unread, check.timeout)
        if run.spec.phase is not Phase.PRE_DELETE or run.spec.release:
            return self._runners.advance(check, step)
        try:
            target = read_target(run.spec.target, step.context, policy)
        except ReadError as error:
            if check.remembered:  # it needs only what the run has stored
                return self._runners.advance(check, step)
            return step.until_passed(errored(error), check.timeout)
        if target is None or is_terminating(target):
            raise RunEndedError(Result.CANCELLED, f"{run.spec.target} has been deleted")
        # A remembered check is filled in from what the run's key covers.
        live = step if check.remembered else replace(step, variables={**step.variables, "target": target})
        progress = self._runners.advance(check, live)
        return replace(progress, watch=(*progress.watch, selection_of(run.spec.target)))

    def _inherit(self, step: Step) -> Progress[CheckStatus] | None:
        """The outcome of the same check in an earlier run for the same change, or a wait for that outcome."""
        name = next(ref.inherit_from for ref in step.run.spec.checks if ref.name == step.status.name)
        earlier = self._runs.live(name) if name and step.status.started_at is None else None
        if earlier is None or earlier.spec.revoked or earlier.spec.voided_at:
            return None
        theirs = next((status for status in earlier.status.checks if status.name == step.status.name), None)
        if theirs is None or theirs.started_at is None or theirs.result is Result.CANCELLED:
            return None
        if theirs.result.final:
            clusters = [entry.replace(job=None, resource=None) for entry in theirs.clusters]
            origin = theirs.inherited_from or earlier.name
            return Progress(theirs.replace(job=None, resource=None, clusters=clusters, inherited_from=origin))
        self._runners.release(step.run.name)
        watch = (Selection(names.GROUP, "GateRun", name=earlier.name),)
        return step.waiting(f"{theirs.message} (in run {earlier.name})", POLL, watch)


def _watchable(selections: Iterable[Selection], policy: PolicyRef) -> Iterator[Selection]:
    """A Gate watches only what it may read. For the rest, its run polls."""
    for selection in selections:
        with suppress(ReadError):
            yield confined(selection, policy)


def _variables(run: GateRun, check: CompiledCheck | None, policy: Policy, context: Context) -> Variables:
    """What the run has stored, and what is read anew for this step."""
    spec = run.spec
    variables = {"oldTarget": None, **spec.input, "now": context.now}
    if not spec.target.namespace:
        variables["namespaceObject"] = None  # a null is not stored
    if spec.phase is Phase.POST_DEPLOY:
        found = inputs_of(Request("UPDATE", spec.input.get("target", {})), policy.reads[spec.phase], context)
        if isinstance(found["request"], dict):
            found["request"] |= spec.input.get("request", {})
        variables |= {name: found[name] for name in ("request", "namespaceObject") if name in found}
    # A remembered check is filled in from what its key covers, and must not end in an Error because one step was slow.
    if check and not check.remembered:
        variables[DEADLINE] = context.deadline
        if spec.phase.gates:  # after a delete, the Namespace may be gone too
            variables |= namespace_input(spec.target.namespace, check.input_reads, context)
    return variables


def _why_obsolete(run: GateRun, policy: Policy | None) -> str:
    if policy is None:
        return "its policy has been deleted"
    if policy.uid != run.spec.policy_uid:
        return "it belongs to an earlier policy of that name, as a run restored from a backup does"
    if policy.problems:
        return "its policy no longer compiles"
    checks = [(ref, policy.check(run.spec.phase, ref.name)) for ref in run.spec.checks]
    if run.spec.phase is Phase.POST_DELETE and any(check for _, check in checks):
        return ""  # nothing would ask again for a deleted object, so it goes on with the checks as they are now
    # An edit of another check does not stop a Job halfway. The next run for this change inherits its outcome.
    current = run.status.current_check
    if run.spec.phase.gates and current and current.active_anywhere:
        checks = [(ref, check) for ref, check in checks if ref.name == current.name]
    for ref, check in checks:
        if check is None or check.digest != ref.digest:
            return f"check {ref.name} has been {'changed' if check else 'removed'} in its policy"
    return ""


def _skip_removed(step: Step) -> Progress[CheckStatus]:
    return step.with_status(skipped=True).ended(Result.PASSED, "skipped: it has been removed from its policy")


def _await_deletion(step: Step) -> Progress[GateRunStatus]:
    spec = step.run.spec
    try:
        target = read_target(spec.target, step.context)
        parent = read_target(spec.cascade, step.context) if target and spec.cascade else None
    except ReadError as error:
        message = f"cannot tell whether {spec.target} is gone: {error}"
        gave_up = step.now > spec.asked_at + _GIVE_UP_ON_DELETE_AFTER
        return roll_up(step, step.ended(Result.ERROR, message) if gave_up else step.waiting(message, POLL))
    if target is None:
        return Progress(step.run.status.replace(started_at=step.now, message=f"{spec.target} is gone"))
    left = (spec.asked_at + DELETE_EXPECTED_WITHIN - step.now).total_seconds()
    if left <= 0 and not (is_terminating(target) or (parent and is_terminating(parent))):
        raise RunEndedError(Result.CANCELLED, f"{spec.target} was never deleted")
    # Slowly, because a Namespace may have a thousand of these. The watch is what wakes them.
    delay = min(left, _POLL_SLOWLY) if left > 0 else _POLL_SLOWLY
    return roll_up(step, step.waiting(f"waiting for {spec.target} to be gone", delay, (selection_of(spec.target),)))


def _is_deleted(target: Target, context: Context) -> bool:
    try:
        obj = read_target(target, context)
    except ReadError:
        return False
    return obj is None or is_terminating(obj)
