"""A Snapshot for people: what is blocked, why, and what to type next, in that order."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from webhook.api.policy import Failure, Override
from webhook.api.run import GateRun
from webhook.cli.commands.status.snapshot import PolicySummary, Snapshot, end_of
from webhook.cli.describe import BRIEF_MESSAGE, WHEN, RunView, styled, waive_arguments, waived
from webhook.cli.terminal import BAD, BUSY, COMMAND, GOOD, QUIET, STRONG, Command, Line, Part, aside, hint, line, quoted
from webhook.meta.labels import Selector, format_selector
from webhook.meta.text import shorten
from webhook.meta.times import format_age
from webhook.policy.waivers import describe_limits

_RECENT = timedelta(hours=1)
_BRIEF_FAILURES = 5
_ACTION_OF_EFFECT = {"Denied": "Deny", "Warned": "Warn", "Audited": "Audit"}


class View:
    def __init__(self, snapshot: Snapshot, command: Command, *, bars: bool = False) -> None:
        self._snapshot = snapshot
        self._command = command
        self._detailed = snapshot.focus.detailed
        self._run_view = RunView(
            snapshot.now,
            command,
            detailed=self._detailed,
            bars=bars,
            for_team=snapshot.for_team,
            unwaivable={policy.name for policy in snapshot.policies if not policy.waiver_limits.allowed},
            logs=snapshot.logs,
            unreadable_logs=snapshot.unreadable_logs,
        )

    def lines(self) -> list[Line]:
        snapshot = self._snapshot
        unfinished = [run for run in snapshot.runs if not run.status.result.final]
        finished = [run for run in reversed(snapshot.runs) if run.status.result.final]
        lines = [*self.alarms(), self.headline()]
        for title, body in (
            ("Waiting", self._runs(run for run in unfinished if run.spec.phase.gates)),
            ("Checking afterwards", self._runs(run for run in unfinished if not run.spec.phase.gates)),
            ("Recent failures", self._failures()),
            ("Finished", self._runs(finished)),
            ("Waivers", self._waivers()),
            ("Policies", self._policies()),
        ):
            if section := list(body):
                lines += [line(), line((title, STRONG)), *section]
        if snapshot.for_team:
            lines += [line(), line(("GatePolicies and waivers are not shown, because you may not read them.", QUIET))]
        return lines

    def alarms(self) -> Iterator[Line]:
        snapshot = self._snapshot
        if snapshot.stale:
            yield line(("The cluster cannot be watched, so this may be out of date. Still trying.", BAD))
        if snapshot.disabled:
            undo = " An admin undoes it: " if snapshot.for_team else " Undo it: "
            how = "holdfast enable" if snapshot.for_team else self._command("holdfast", "enable")
            yield line(("ALL GATES ARE DISABLED: no request is held or denied.", BAD), undo, (how, COMMAND))
        if snapshot.controller_running is False:
            yield line(("The controller is not running: no run moves, and Ready may be out of date.", BAD))

    def headline(self) -> Line:
        snapshot = self._snapshot
        about = f"{snapshot.focus}: ", STRONG
        if snapshot.focus.run:
            return line(about, styled(snapshot.runs[0].status.result) if snapshot.runs else "pruned")
        if not (snapshot.policies or snapshot.runs or snapshot.for_team):
            return line(about, "no policy applies, so nothing is gated.")
        waiting = sum(run.spec.phase.gates and not run.status.result.final for run in snapshot.runs)
        failed = sum(snapshot.now - failure.time < _RECENT for _, failure in snapshot.failures)
        troubled = sum(not policy.ready or bool(policy.failed_clusters) for policy in snapshot.policies)
        parts: list[Part] = [(f"{waiting} waiting", BUSY) if waiting else "nothing is waiting"]
        if failed:
            dropped = any(policy.may_have_dropped_failures(snapshot.now - _RECENT) for policy in snapshot.policies)
            parts += [", ", (f"{'at least ' if dropped else ''}{failed} failed in the last hour", BAD)]
        if troubled and not snapshot.disabled:
            parts += [", ", (f"{troubled} {'policy needs' if troubled == 1 else 'policies need'} attention", BAD)]
        if waivers := len(snapshot.waivers):
            parts += [", ", (f"{waivers} {'waiver' if waivers == 1 else 'waivers'} in force", BUSY)]
        return line(about, *parts, ".")

    def _runs(self, runs: Iterable[GateRun]) -> Iterator[Line]:
        for run in runs:
            yield from self._run_view.lines(run)

    def _failures(self) -> Iterator[Line]:
        snapshot = self._snapshot
        shown_as_runs = {run.name for run in snapshot.runs}
        failures = [pair for pair in snapshot.failures if pair[1].run not in shown_as_runs]
        limit = len(failures) if self._detailed or snapshot.focus.policy else _BRIEF_FAILURES
        for policy, failure in failures[:limit]:
            yield from self._failure(policy, failure)
        if rest := failures[limit:]:
            name, failure = rest[0]
            yield hint(f"and {len(rest)} more", self._run_view.about("status", name, failure.target), indent=2)

    def _failure(self, name: str, failure: Failure) -> Iterator[Line]:
        policy = next((policy for policy in self._snapshot.policies if policy.name == name), None)
        age = self._snapshot.now - failure.time
        action = _action_taken(policy, failure)
        outcome = "Denied" if action == "Deny" else f"Admitted ({action})" if action else "Failed"
        facts = aside([f"policy {name}", f"{format_age(age)} ago"])
        yield line("  ", (str(failure.target), STRONG), f" {WHEN[failure.phase]}: ", (outcome, BAD), facts)
        message = failure.message if self._detailed else shorten(failure.message, BRIEF_MESSAGE)
        first, _, rest = message.partition("\n")
        yield line(f"    check {failure.check}: " if failure.check else "    ", first)
        yield from quoted("      | ", rest)
        if age >= _RECENT or self._snapshot.got_through_since(failure):
            return
        if failure.run in self._snapshot.latest_runs:
            yield from self._run_view.next_steps(self._snapshot.latest_runs[failure.run])
        elif not failure.run and action == "Deny" and _can_be_bypassed(policy) and not self._snapshot.for_team:
            arguments = waive_arguments(name, failure.target, failure.check, whole_release=False)
            yield hint("bypass", self._command("holdfast", *arguments))

    def _waivers(self) -> Iterator[Line]:
        for waiver in self._snapshot.waivers:
            name, spec = waiver.metadata.name, waiver.spec
            end = end_of(waiver, self._snapshot.policies, self._snapshot.now)
            limited = " under the policy's maxDuration" if end < spec.expires_at else ""
            left = f"{format_age(end - self._snapshot.now)} left{limited}"
            facts = [left, f"by {waiver.creator}"] if waiver.creator else [left]
            yield line("  ", (name, STRONG), f" waives {waived(spec)}", aside(facts))
            yield from quoted("    ", spec.reason)
            yield hint("end it", self._command("kubectl", "delete", "gatewaiver", name))

    def _policies(self) -> Iterator[Line]:
        width = max((len(policy.name) for policy in self._snapshot.policies), default=0)
        for policy in self._snapshot.policies:
            kinds = ", ".join(resource.kind for resource in policy.scope.resources)
            where = f" in {shorten(', '.join(policy.scope.namespaces), 60)}" if policy.scope.namespaces else ""
            state = ("Ready    ", GOOD) if policy.ready else ("Not ready", BAD)
            protected = aside(["protected from deletion"]) if policy.protected else ""
            yield line(f"  {policy.name:<{width}}  ", state, f"  {policy.action:<5}  {kinds}{where}", protected)
            for override in policy.overrides:
                yield line(f"    {override.action} in {_where(override)}")
            if limits := describe_limits(policy.waiver_limits):
                yield line(f"    {limits}")
            if not policy.ready and not self._snapshot.disabled:
                yield from quoted("    ", f"{policy.reason}: {policy.message}")
            if selected := policy.matching_clusters:
                yield line((f"    selected clusters ({len(selected)}): {shorten(', '.join(selected), 200)}", QUIET))
            for failed in policy.failed_clusters:
                yield line((f"    problem in {failed.cluster_ref.name}: ", BAD), failed.failure_message)


def _where(override: Override) -> str:
    listed = shorten(", ".join(override.namespaces), 60)
    selector: Selector = ()
    with suppress(ValueError):  # the policy is then not Ready, and says why
        selector = override.namespace_selector.to_selector() if override.namespace_selector else ()
    return f"{listed or 'namespaces'} labelled {format_selector(selector)}" if selector else listed or "every namespace"


def _can_be_bypassed(policy: PolicySummary | None) -> bool:
    return policy is not None and policy.may_deny and policy.waiver_limits.allowed


def _action_taken(policy: PolicySummary | None, failure: Failure) -> str | None:
    """The policy's action when a request failed it. None if that is not known, or no request was waiting."""
    if not failure.phase.gates:
        return None
    if failure.effect:
        return _ACTION_OF_EFFECT.get(failure.effect)
    if failure.run:  # only Deny starts runs before a request
        return "Deny"
    return None if policy is None or policy.edited or policy.overrides else policy.action
