"""Holds a history to Holdfast's promises. Each function yields the ways in which one promise was broken."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from itertools import pairwise
from math import inf

from hack.history import approvals, gates
from hack.history.manifests import subject_of
from hack.history.record import ABSENT, Command, History, Json, Ref, Report, phase_of, ref_of
from hack.history.timeline import CONTAINERS, Change, Job, Timeline

Reason = tuple[int, str]
"""When something happened that lets a Job run again, and what."""


@dataclass(frozen=True)
class Violation:
    promise: str
    text: str

    def __str__(self) -> str:
        return f"{self.promise}: {self.text}"


def check(history: History) -> list[Violation]:
    """The history must end at a moment when no user is waiting for anything."""
    timeline = Timeline(history)
    promises = {
        "unchecked": unchecked_changes,
        "unapproved": approvals.unapproved_changes,
        "repeated": repeated_jobs,
        "saw itself": runs_for_own_objects,
        "refused": wrong_refusals,
        "stuck": unfinished_deletes,
        "unprotected": lost_protection,
    }
    return [Violation(name, text) for name, broken in promises.items() for text in broken(timeline)]


def unchecked_changes(timeline: Timeline) -> Iterator[str]:
    """Every change had its own pass, or a waiver that names it."""
    for change in (change for changes in timeline.changes.values() for change in changes):
        sent = _sent_at(timeline, change.container or change.target, change.at)
        for policy in gates.in_force(timeline, since=sent, until=change.at):
            name = policy["metadata"]["name"]
            for gate in gates.checks_of(policy, change.phase) if gates.matches(policy, change.obj) else ():
                if _passed(timeline, change, policy, gate):
                    continue
                if not gates.is_waived(timeline, change, policy=name, check=gate["name"]):
                    yield f"{change} had no pass of {name}/{gate['name']}"


def _sent_at(timeline: Timeline, target: Ref, stored_at: int) -> int:
    """A request is judged some time between when it is sent and when it is stored."""
    commands = (c for c in timeline.commands if c.target == target and c.last_sent < stored_at <= c.ended)
    return min((command.last_sent for command in commands), default=stored_at)


def _passed(timeline: Timeline, change: Change, policy: Json, gate: Json) -> bool:
    if not gates.work_of(gate):
        return gates.RULES[gate["name"]](timeline, change)
    jobs = _jobs_of(timeline, policy["metadata"]["name"], gate["name"])
    passed = (job for job in jobs if job.said("passed", before=change.at))
    if "release" in policy["spec"]:
        return any(_serves_member(timeline, job, change) for job in passed)
    return any(_work(job) == (change.target, change.since, change.old, change.new) for job in passed)


def _serves_member(timeline: Timeline, job: Job, change: Change) -> bool:
    """A release's pass serves one change of each member, until another version has been admitted."""
    release = job.began.target
    if job.ended is None or (release, job.began.new) != (subject_of(change.target), change.new):
        return False
    if change.new == ABSENT:
        return change.since <= job.began.at
    sent = _sent_at(timeline, change.target, change.at)
    passed = _marked_passed_at(timeline, job.ended)
    for other in timeline.changes_of_members(release):
        if job.ended.at < other.at < change.at and other.new != ABSENT:
            served_already = (other.target, other.new) == (change.target, change.new)
            if served_already or (other.new != change.new and passed < other.at <= sent):
                return False
    return True


def _marked_passed_at(timeline: Timeline, end: Report) -> int:
    """A pass exists once its run says so. Until then no other Job of the release starts, so this one is the last."""

    def says_so(run: Json) -> bool:
        spec = run["spec"]
        about = spec["policy"], spec["target"].get("namespace"), spec.get("release")
        release = {"name": end.target.name, "version": end.new}
        return about == (end.policy, end.target.namespace, release) and run.get("status", {}).get("result") == "Passed"

    firsts = (
        next((event.at for event in events if says_so(event.obj)), 0) for events in timeline.events("GateRun").values()
    )
    return min((at for at in firsts if at > end.at), default=end.at)


def _jobs_of(timeline: Timeline, policy: str, check: str) -> Iterator[Job]:
    return (job for job in timeline.jobs if (job.began.policy, job.began.check) == (policy, check))


def _work(job: Job) -> tuple[Ref, int, str, str]:
    return job.began.target, job.since, job.began.old, job.began.new


def repeated_jobs(timeline: Timeline) -> Iterator[str]:
    """One change runs each Job once, and once more for each reason that the manual gives."""
    groups = defaultdict(list)
    for job in timeline.jobs:
        groups[job.began.policy, job.began.check, _work(job)].append(job)
    for (policy, name, (target, since, old, new)), jobs in groups.items():
        if len(jobs) > 1 and len(jobs) > 1 + len(reasons := _reasons_to_repeat(timeline, jobs, since)):
            pods = ", ".join(f"{job.began.pod} at {job.began.at}" for job in jobs)
            change = f"{target} {old or 'absent'} -> {new or 'absent'}"
            yield f"{change} ran {policy}/{name} {len(jobs)} times ({pods}); reasons: {', '.join(reasons) or 'none'}"


def _reasons_to_repeat(timeline: Timeline, jobs: list[Job], since: int) -> list[str]:
    """A Job reports some time after it was made, so what stopped it may come before its report."""
    last, asked_at = jobs[-1].began, _asked_at(timeline, jobs[0], since)
    reasons = [
        *((job.began.at, "it failed") for job in jobs[:-1] if job.said("failed", before=last.at + 1)),
        *_policy_changes(timeline, last),
        *_interventions(timeline, last),
        *_newer_requests(timeline, last, asked_at),
    ]
    if last.new == ABSENT:
        reasons += ((at, "an earlier check failed") for at, _ in gates.mounting_pods(timeline, last.target))
    return [reason for at, reason in reasons if asked_at <= at <= last.at]


def _policy_changes(timeline: Timeline, job: Report) -> Iterator[Reason]:
    def definition(policy: Json) -> list[Json]:
        return [gate for gate in gates.checks_of(policy, phase_of(job.new)) if gate["name"] == job.check]

    for before, after in pairwise(timeline.events("GatePolicy").get(Ref("GatePolicy", "", job.policy), ())):
        if after.type == "ADDED":
            yield after.at, "its policy was replaced"
        elif definition(before.obj) != definition(after.obj):
            yield after.at, "its check was edited"


def _interventions(timeline: Timeline, job: Report) -> Iterator[Reason]:
    targets = {job.target, *(c.target for c in timeline.commands if subject_of(c.target) == job.target)}
    for events in timeline.events("GateRun").values():
        for before, after in pairwise(events):
            spec = after.obj["spec"]
            target = Ref(*(spec["target"][field] for field in Ref._fields))
            if spec.get("revoked") and not before.obj["spec"].get("revoked") and target in targets:
                yield after.at, "holdfast rerun"
    for added, *_ in timeline.events("GateWaiver").values():
        if any(gates.waives(added.obj, target, policy=job.policy, check=job.check) for target in targets):
            yield added.at, "it was waived"


def _newer_requests(timeline: Timeline, job: Report, asked_at: int) -> Iterator[Reason]:
    asking = (c for c in timeline.commands if (subject_of(c.target), c.new) == (job.target, job.new))
    newer = {at for command in asking if command.began >= asked_at for at, _ in _newer(timeline, command)}
    return ((at, "its user sent something newer") for at in newer)


def _asked_at(timeline: Timeline, job: Job, since: int) -> int:
    """When the change was first asked for, or else when it became possible."""
    wish = (job.began.target, job.began.new)
    commands = [c for c in timeline.commands if (subject_of(c.target), c.new) == wish and c.ended >= since]
    return min((command.began for command in commands if command.began <= job.began.at), default=since)


def _newer(timeline: Timeline, command: Command) -> Iterator[tuple[int, Command]]:
    """When the same user later asked for something else of the same object or release.

    Each attempt counts, also an older command's: no webhook can tell a retry from a user who goes back.
    """
    asker = (command.user, subject_of(command.target))
    for other in timeline.commands:
        if (other.user, subject_of(other.target)) == asker and other.new != command.new:
            yield from ((at, other) for at in other.sent if at >= command.began)


def runs_for_own_objects(timeline: Timeline) -> Iterator[str]:
    """Holdfast does not see itself."""
    for ref, (first, *_) in timeline.events("GateRun").items():
        target = first.obj["spec"]["target"]
        if target.get("uid") in timeline.made_by_holdfast:
            yield f"run {ref.name} is for Holdfast's own {target['kind']} {target['namespace']}/{target['name']}"


def wrong_refusals(timeline: Timeline) -> Iterator[str]:
    """Every request whose checks pass gets through."""
    for command in timeline.commands:
        if command.code >= HTTPStatus.BAD_REQUEST and not command.abandoned and not _deserved(timeline, command):
            wish = f"{command.user}: {command.target} -> {command.new or 'absent'}"
            yield f"{wish}, from {command.began} to {command.ended}, got {command.code}: {command.message}"


def _deserved(timeline: Timeline, command: Command) -> bool:
    moments = (*command.sent, command.ended)
    existed = [timeline.get(command.target, at) is not None for at in moments]
    match command.code:
        case HTTPStatus.NOT_FOUND:
            return not all(existed)
        case HTTPStatus.CONFLICT:
            return any(existed)
        case HTTPStatus.FORBIDDEN if command.target.kind == "GatePolicy":
            policy = timeline.get(command.target, command.last_sent) or {}
            return any(gates.matches(policy, last.obj) for at in moments for last in timeline.living(at))
        case HTTPStatus.FORBIDDEN:
            # Of two requests that replace each other, one must win.
            rivals = (other for at, other in _newer(timeline, command) if at <= command.ended)
            superseded = any(other.code != HTTPStatus.FORBIDDEN or _is_wrong(timeline, other) for other in rivals)
            return superseded or _is_wrong(timeline, command) or approvals.deserves_denial(timeline, command)
    return False


def _is_wrong(timeline: Timeline, command: Command) -> bool:
    """Whether it deserves a denial by itself."""
    wished = (change for at in (*command.sent, command.ended) for change in _wished(timeline, command, at))
    return _keeps_changing(timeline, command) or any(_fails(timeline, change) for change in wished)


def _keeps_changing(timeline: Timeline, command: Command) -> bool:
    """A user's third wish in a row, with none granted, cannot be told from a mutating webhook's stamp."""
    own = [c for c in timeline.commands if (c.user, c.target) == (command.user, command.target)]
    last = [*sorted((c for c in own if c.began < command.began), key=lambda c: c.began)[-2:], command]
    return len({c.new for c in last if c.code >= HTTPStatus.BAD_REQUEST}) == 3


def _wished(timeline: Timeline, command: Command, at: int) -> list[Change]:
    """The changes that the command would have made at that moment."""
    if command.target.kind in CONTAINERS:
        contents = timeline.contents(command.target, at)
        return [replace(last, old=last.new, new=ABSENT, at=at + 1) for last in contents]
    last = next((last for last in timeline.living(at) if last.target == command.target), None)
    if last is None and command.new == ABSENT:
        return []
    return [Change(command.target, last.new if last else ABSENT, command.new, last.obj if last else {}, at + 1)]


def _fails(timeline: Timeline, change: Change) -> bool:
    """A Job's result depends only on the versions, so one that failed would fail again."""
    for job in timeline.jobs:
        same = (job.began.target, job.began.new) == (subject_of(change.target), change.new)
        if same and (change.new or job.began.old == change.old) and job.said("failed", before=change.at):
            return True
    return any(
        not gates.RULES[gate["name"]](timeline, change)
        for policy in timeline.existing("GatePolicy", change.at)
        if any(resource["kind"] == change.target.kind for resource in policy["spec"]["match"]["resources"])
        for gate in gates.checks_of(policy, change.phase)
        if not gates.work_of(gate)
    )


def unfinished_deletes(timeline: Timeline) -> Iterator[str]:
    """Every Namespace finishes, and so does every other delete, also the garbage collector's."""
    owners = {obj["metadata"]["uid"] for obj in timeline.existing("ConfigMap", inf)}
    for kind in (*CONTAINERS, "PersistentVolumeClaim", "Widget"):
        for obj in timeline.existing(kind, inf):
            if "deletionTimestamp" in obj["metadata"]:
                yield f"{ref_of(obj)} is still terminating"
            elif any(owner["uid"] not in owners for owner in obj["metadata"].get("ownerReferences", ())):
                yield f"{ref_of(obj)} has outlived its owner"


def lost_protection(timeline: Timeline) -> Iterator[str]:
    """A policy with `deletionProtection` outlives what it guards."""
    for ref, events in timeline.events("GatePolicy").items():
        for event in (e for e in events if e.type == "DELETED" and e.obj["spec"].get("deletionProtection")):
            for last in timeline.living(_sent_at(timeline, ref, event.at)):
                if gates.matches(event.obj, last.obj) and last in timeline.living(event.at):
                    yield f"{ref} was deleted at {event.at}, while it guarded {last.target}"
