"""Runs and waivers in words, as the commands show them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from webhook.admission.suggestions import as_arguments
from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Phase, Result, Target
from webhook.api.waiver import GateWaiverSpec
from webhook.cli.terminal import BAD, BUSY, GOOD, QUIET, STRONG, Command, Line, Part, aside, hint, line, quoted
from webhook.meta.objects import CRD, NAMESPACE, qualified
from webhook.meta.text import shorten
from webhook.meta.times import format_age

WHEN = {
    Phase.PRE_DEPLOY: "before deploy",
    Phase.POST_DEPLOY: "after deploy",
    Phase.PRE_DELETE: "before delete",
    Phase.POST_DELETE: "after delete",
}
BRIEF_MESSAGE = 300
_BRIEF_LOG_LINES, _LOG_LINES, _BAR_WIDTH = 3, 20, 20
_BRIEF_CLUSTERS = 5
_STYLES = {Result.PASSED: GOOD, Result.FAILED: BAD, Result.ERROR: BAD, Result.CANCELLED: QUIET}
_DIFF_STYLES = {"-": "red", "+": GOOD, "!": BAD}


@dataclass(frozen=True)
class RunView:
    now: datetime
    command: Command
    detailed: bool
    """Every check, and not only the one that the run is at."""
    bars: bool = False
    for_team: bool = False
    """The reader has rights in the target's namespace alone."""
    logs: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Of running Jobs, by run and check."""
    unreadable_logs: Mapping[tuple[str, str], str] = field(default_factory=dict)
    unwaivable: Collection[str] = ()
    """The policies that allow no waivers."""

    def lines(self, run: GateRun) -> Iterator[Line]:
        spec, status = run.spec, run.status
        facts = [f"policy {spec.policy}", f"{format_age(self.now - (status.finished_at or spec.asked_at))} ago"]
        facts += [f"by {spec.requester}"] if spec.requester else []
        facts += [f"for all of release {spec.release.name} {spec.release.version}".rstrip()] if spec.release else []
        facts += [f"with {spec.cascade}"] if spec.cascade else []
        yield line("  ", (str(spec.target), STRONG), f" {WHEN[spec.phase]}: ", styled(status.result), aside(facts))
        checks = run.check_statuses
        current = _current_check(run)
        no_check_says_why = status.result.failed and not any(check.result.failed for check in checks)
        if not status.checks or status.result is Result.CANCELLED or no_check_says_why:
            yield from quoted("    ", status.message or "waiting for the controller to start it")
        for check in checks if self.detailed else filter(None, [current]):
            yield from self._check(run, check)
        if self.detailed:
            yield from self._change(run)
            yield line(("    " + ", ".join([f"run {run.name}", *_remarks(run)]), QUIET))
        elif not status.result.final:
            yield hint("follow", self.about("status", run.name, spec.target, "--watch"))
        if any(each.log not in (None, each.log_tail) for check in checks for each in (check, *check.clusters)):
            yield hint("log", self.about("logs", run.name, spec.target))
        yield from self.next_steps(run)

    def next_steps(self, run: GateRun) -> Iterator[Line]:
        spec, status = run.spec, run.status
        current = _current_check(run)
        if spec.revoked or spec.superseded_at or status.result in (Result.PASSED, Result.CANCELLED):
            return
        if status.result.failed and not (status.stands_until and self.for_team):
            yield hint(
                "retry, with the role edit" if self.for_team else "retry", self.about("rerun", run.name, spec.target)
            )
        if current and current.approval:
            if not status.result.final:
                yield from self._how_to_answer(run)
        elif spec.phase.gates and not self.for_team and spec.policy not in self.unwaivable:
            name = current.name if current else ""
            arguments = waive_arguments(spec.policy, spec.target, name, whole_release=spec.release is not None)
            yield hint("bypass", self.command("holdfast", *arguments))

    def about(self, command: str, name: str, target: Target, *flags: str) -> str:
        """A command that names a run or a policy of this target."""
        where = ("-n", target.own_namespace) if self.for_team else ()
        return self.command("holdfast", command, name, *where, *flags)

    def _change(self, run: GateRun) -> Iterator[Line]:
        spec = run.spec
        if others := sorted(set(spec.senders or ()) - {spec.requester}):
            yield line(f"    also sent by {', '.join(others)}")
        if spec.diff is None:
            if any(check.approval for check in run.status.checks):
                yield line(("    The change is not shown, because the role view does not read its kind.", QUIET))
            return
        verb = "deletes" if spec.phase.deletes else "changes" if spec.target.uid else "creates"
        yield line(f"    the request {verb} {spec.target}" + (":" if spec.diff else ""))
        for row in spec.diff.splitlines():
            yield from quoted("      ", row, _DIFF_STYLES.get(row[:1], ""))
        if spec.release:
            yield line(("    An approval is for every member of the release. Only this one is shown.", BUSY))

    def _how_to_answer(self, run: GateRun) -> Iterator[Line]:
        if not self.detailed:  # nobody should approve what they have not seen
            yield hint("review", self.about("status", run.name, run.spec.target))
            return
        yield hint("approve", self.command("holdfast", "approve", run.name))
        yield hint("reject", self.command("holdfast", "reject", run.name, "--reason", "WHY"))

    def _check(self, run: GateRun, check: CheckStatus) -> Iterator[Line]:
        key = (run.name, check.name)
        inherited = aside([f"in run {check.inherited_from}"]) if check.inherited_from else ""
        yield line(f"    check {check.name}: ", _state(check), *self._timing(check), inherited)
        # A check's message is left out if it repeats that of one of its clusters.
        if not any(entry.message and entry.message[:40] in check.message for entry in check.clusters):
            yield from self._message_and_log(check, self.logs.get(key) or check.log_tail or "", "      ")
        yield from self._clusters(check.clusters)
        if reason := self.unreadable_logs.get(key):
            yield line((f"      ({reason})", QUIET))

    def _clusters(self, entries: list[ClusterStatus]) -> Iterator[Line]:
        if not self.detailed:
            entries = sorted(entries, key=lambda entry: (not entry.result.failed, entry.result is Result.PASSED))
        shown = entries if self.detailed else entries[:_BRIEF_CLUSTERS]
        for entry in shown:
            yield line(f"      cluster {entry.name}: ", _state(entry), *self._timing(entry))
            yield from self._message_and_log(entry, entry.log_tail or "", "        ")
        if rest := entries[len(shown) :]:
            passed = sum(entry.result is Result.PASSED for entry in rest)
            yield line((f"      and {len(rest)} more, of which {passed} passed", QUIET))

    def _message_and_log(self, status: CheckStatus | ClusterStatus, log: str, indent: str) -> Iterator[Line]:
        # A failure's message ends with the log, which is shown below.
        message = status.message.removesuffix(log).rstrip(":\n ") if log else status.message
        yield from quoted(indent, self._shortened(message))
        for row in log.splitlines()[-(_LOG_LINES if self.detailed else _BRIEF_LOG_LINES) :]:
            yield from quoted(f"{indent}| ", self._shortened(row) or " ")

    def _shortened(self, text: str) -> str:
        return text if self.detailed else shorten(text, BRIEF_MESSAGE)

    def _timing(self, check: CheckStatus | ClusterStatus) -> list[Part]:
        if check.started_at is None:
            return []
        used = (check.finished_at or self.now) - check.started_at
        tries = f", try {check.tries}" if check.tries > 1 else ""
        if check.finished_at or check.deadline is None:
            return [f" after {format_age(used)}{tries}"]
        allowed = check.deadline - check.started_at
        done = round(_BAR_WIDTH * min(1, max(0, used / allowed))) if allowed else _BAR_WIDTH
        bar: list[Part] = [" [", ("#" * done, BUSY), ("-" * (_BAR_WIDTH - done), QUIET), "]"] if self.bars else [","]
        return [*bar, f" {format_age(used)} of {format_age(allowed)}{tries}"]


def _state(status: CheckStatus | ClusterStatus) -> Part:
    return ("Skipped", QUIET) if status.skipped and status.result.final else styled(status.result)


def _current_check(run: GateRun) -> CheckStatus | None:
    """Until the controller has written a status for the checks, this is the first one."""
    return run.status.current_check if run.status.checks else next(iter(run.check_statuses), None)


def _remarks(run: GateRun) -> list[str]:
    """The reasons why the run no longer counts, whatever its result."""
    spec, status = run.spec, run.status
    remarks = {
        "revoked": spec.revoked,
        "superseded by a newer request": spec.superseded_at,
        "its pass is void": spec.voided_at,
        "its target has changed since": status.outdated_by,
        "its pass expired unused": status.expired,
    }
    return [remark for remark, holds in remarks.items() if holds]


def title(what: Target | str, phase: Phase, policy: str) -> str:
    return f"{what} {WHEN[phase]}, policy {policy}"


def styled(result: Result) -> Part:
    return result.value, _STYLES.get(result, BUSY)


def waive_arguments(policy: str, target: Target, check: str, *, whole_release: bool) -> list[str]:
    """A waiver for one member of a release would let that member go, and leave the others waiting."""
    where = ["-n", target.namespace] if whole_release and target.namespace else as_arguments(target)
    only_check = ["--check", check] if check else []
    return ["waive", policy, *where, *only_check, "--for", "30m", "--reason", "WHY"]


def waived(spec: GateWaiverSpec) -> str:
    """What a waiver covers, with nothing left implied."""
    checks = f"check {', '.join(spec.checks)}" if spec.checks else "every check"
    policy = "every policy" if spec.policy == "*" else f"policy {spec.policy}"
    target = spec.target
    if target and target.name and (target.namespace or target.kind):
        objects = f"{target.kind or 'anything named'} {qualified(target.namespace or '', target.name)}"
    else:
        kind = (target and target.kind) or "object"
        named = f" named {target.name}" if target and target.name else ""
        group = f" of group {target.group}" if target and target.group else ""
        where = f"namespace {target.namespace}" if target and target.namespace else "any namespace"
        objects = f"any {kind}{named}{group} in {where}"
    if target and any(target.kind == kind and target.group in (None, group) for group, kind in (NAMESPACE, CRD)):
        objects += " and what is deleted with it"
    phases = f", {' and '.join(WHEN[phase] for phase in spec.phases)}" if spec.phases else ""
    users = f", when sent by {' or '.join(spec.users)}" if spec.users else ""
    return f"{checks} of {policy} for {objects}{phases}{users}"
