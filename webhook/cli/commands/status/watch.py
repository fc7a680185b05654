"""`status --watch`: a live view in a terminal, and each change as a line anywhere else."""

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from webhook.api.run import GateRun
from webhook.cli import terminal
from webhook.cli.commands.status.snapshot import Snapshot, end_of
from webhook.cli.commands.status.view import View
from webhook.cli.describe import title, waived
from webhook.cli.terminal import QUIET, Command, Line, line
from webhook.meta.times import format_time

_FRAME_SECONDS = 1.0

Snapshots = Callable[[], Snapshot]


def redraw(snapshots: Snapshots, command: Command) -> NoReturn:
    with terminal.live_view() as draw:
        while True:
            draw([*View(snapshots(), command, bars=True).lines(), line(), line(("Watching. Ctrl-C stops.", QUIET))])
            terminal.pause(_FRAME_SECONDS)


def print_documents(snapshots: Snapshots) -> NoReturn:
    last = None
    while True:
        if (document := snapshots().to_json()) != last:
            terminal.show_json(last := document, one_line=True)
        terminal.pause(_FRAME_SECONDS)


def print_changes(snapshots: Snapshots, command: Command) -> NoReturn:
    snapshot, changes = snapshots(), Changes(command)
    terminal.show(View(snapshot, command).lines())
    changes.since_last(snapshot)
    while True:
        terminal.pause(_FRAME_SECONDS)
        terminal.show(changes.since_last(snapshots()))


class Changes:
    """Each line stands alone, with its time and subject, so that it can be searched for in a log."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._facts: dict[object, str] = {}
        self._endings: dict[object, str] = {}
        self._logs: dict[object, list[str]] = {}

    def since_last(self, snapshot: Snapshot) -> list[Line]:
        facts = dict(self._facts_in(snapshot))
        endings: dict[object, str] = {
            ("waiver", waiver.metadata.name): f"waiver {waiver.metadata.name} has ended" for waiver in snapshot.waivers
        }
        endings |= {("policy", policy.name): f"policy {policy.name} is gone" for policy in snapshot.policies}
        if "alarms" in facts:
            endings["alarms"] = "the warning above no longer holds"
        texts = [text for key, text in self._endings.items() if key not in facts]
        texts += self._new_log_lines(snapshot)
        texts += [text for key, text in facts.items() if self._facts.get(key) != text]
        self._facts, self._endings = facts, endings
        return [line(f"{format_time(snapshot.now)} {text}") for text in texts]

    def _facts_in(self, snapshot: Snapshot) -> Iterator[tuple[object, str]]:
        if alarms := [alarm.plain for alarm in View(snapshot, self._command).alarms()]:
            yield "alarms", " ".join(alarms)
        for policy in snapshot.policies:
            state = "is Ready" if policy.ready else f"is not ready: {policy.message}"
            blocked = (
                f"; a problem in {failed.cluster_ref.name}: {failed.failure_message}"
                for failed in policy.failed_clusters
            )
            yield ("policy", policy.name), f"policy {policy.name} {state}{''.join(blocked)}"
        for run in (*snapshot.runs, *snapshot.ended):
            for check in run.status.checks:
                if check.message or check.result.final:
                    text = f"{_title_of(run)}: check {check.name}: {check.result}: {check.message}"
                    yield (run.name, check.name), text.removesuffix(": ")
            why = f": {run.status.message}" if run.status.result == "Cancelled" else ""
            yield run.name, f"{_title_of(run)}: run {run.name} is {run.status.result}{why}"
        for name, failure in reversed(snapshot.failures):
            if not failure.run:
                about = title(failure.target, failure.phase, name)
                in_check = f"check {failure.check}: " if failure.check else ""
                yield (about, failure.check, failure.time), f"{about}: {in_check}{failure.message}"
        for waiver in snapshot.waivers:
            name, spec = waiver.metadata.name, waiver.spec
            end = format_time(end_of(waiver, snapshot.policies, snapshot.now))
            yield ("waiver", name), f"waiver {name} waives {waived(spec)} until {end}: {spec.reason}"

    def _new_log_lines(self, snapshot: Snapshot) -> list[str]:
        texts, logs = [], {}
        for run in (*snapshot.runs, *snapshot.ended):
            for check in run.status.checks:
                key: object = (run.name, check.name, check.tries)
                seen = self._logs.get(key, [])
                log = (snapshot.logs.get((run.name, check.name)) or check.log_tail or "").splitlines()
                texts += [f"{_title_of(run)}: check {check.name} | {row}" for row in appended(seen, log)]
                logs[key] = log or seen
        self._logs = logs
        return texts


def appended(before: Sequence[str], after: Sequence[str]) -> Sequence[str]:
    """What is new in `after`, given two tails of the same growing log."""
    for overlap in range(min(len(before), len(after)), 0, -1):
        if before[-overlap:] == after[:overlap]:
            return after[overlap:]
    return after


def _title_of(run: GateRun) -> str:
    return title(run.spec.target, run.spec.phase, run.spec.policy)
