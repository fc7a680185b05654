"""The run that a match needs: its key, which makes every retry find it, and its record of the input."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from webhook.api import names
from webhook.api.base import Metadata
from webhook.api.run import Change, CheckRef, GateRun, GateRunSpec, Phase, ReleaseRef, RunSubject, subject_of
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.checks.redaction import redact, without_manifest_copies
from webhook.languages.cel import FieldPath, prune
from webhook.languages.errors import EvaluationError, require_read
from webhook.meta.digest import digest
from webhook.meta.objects import Json, name_of
from webhook.policy.matching import Match
from webhook.policy.revision import parse_pointer, stable, with_fixed_replicas
from webhook.runs.diff import diff_of

MAX_MEMBERS = 2000
"""As many as fit well into one run. The next member starts another."""
MAX_INPUT_BYTES = 256 * 1024
_WHOLE_INPUT_BYTES = 32 * 1024
_KEY_LENGTH = 32
_STORED = ("target", "oldTarget", "request", "namespaceObject", "release")
_EPOCH = datetime.fromtimestamp(0, UTC)
TARGET_IDENTITY: frozenset[FieldPath] = frozenset(
    {("target", "apiVersion"), ("target", "kind")}
    | {("target", "metadata", field) for field in ("name", "namespace", "uid")}
)


@dataclass(frozen=True)
class Plan:
    match: Match
    checks: Sequence[CompiledCheck]
    key: str
    revision: str
    record: dict[str, str]
    input: Json
    change: Change | None = None
    """What the request does to its target. None after a deploy or a delete."""
    release: ReleaseRef | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    """A digest of each check as it is filled in, by name."""
    former_key: str | None = None
    """The key that the first release gave this run, if it differs: the replica count was part of it."""

    @property
    def asks_people(self) -> bool:
        return any(check.asks_people for check in self.checks)

    @property
    def subject(self) -> RunSubject:
        return subject_of(self.match.policy.ref, self.match.target, self.release)

    @property
    def member(self) -> str:
        """Its target's key in a run's `members`."""
        target = self.match.target
        return f"{target.group}/{target.kind}/{target.name}"

    def is_same_change_as(self, run: GateRunSpec) -> bool:
        """For a run of the same policy and subject. It may have other checks, as it does once one is waived."""
        if run.phase is not self.match.phase or run.release != self.release:
            return False
        if self.release or run.key in (self.key, self.former_key):
            return True
        same_object = run.target.uid == self.match.target.uid
        return same_object and bool(run.change and self.change and run.change.is_same_as(self.change))

    def can_inherit(self, ref: CheckRef) -> bool:
        """Whether another run's check is one of this plan's that is carried out once, filled in alike."""
        ours = next((check for check in self.checks if check.name == ref.name and check.remembered), None)
        alike = self.release is not None or ref.inputs in (None, self.inputs.get(ref.name))
        return ours is not None and ours.digest == ref.digest and alike and not ours.asks_people

    def refills(self, run: GateRunSpec) -> bool:
        """Whether this request would fill in one of that run's checks otherwise than the run did.

        A release's Jobs are filled in by one member, so only another deploy of that member can.
        """
        if run.release != self.release:
            return False
        if self.release and not (run.phase is Phase.PRE_DEPLOY and run.target.has_name_of(self.match.target)):
            return False
        digests = {check.name: check.digest for check in self.checks}
        return any(
            ref.digest == digests.get(ref.name) and ref.inputs not in (None, self.inputs.get(ref.name))
            for ref in run.checks
        )

    def attempt(self, number: int, now: datetime) -> GateRun:
        match, policy = self.match, self.match.policy
        labels = {
            **policy.ref.labels,
            names.PHASE_LABEL: match.phase.value,
            names.TARGET_UID_LABEL: match.target.uid,
            names.REVISION_LABEL: self.revision,
            names.KEY_LABEL: self.key,
        }
        spec = GateRunSpec(
            policy=str(policy.ref),
            policy_uid=policy.uid,
            phase=match.phase,
            target=match.target,
            revision=self.revision,
            key=self.key,
            attempt=number,
            checks=[
                CheckRef(name=check.name, digest=check.digest, inputs=self.inputs.get(check.name))
                for check in self.checks
            ],
            record=self.record,
            requester=match.request.username,
            senders={match.request.username: now} if self.asks_people else None,
            diff=diff_of(match.request, policy.revisions) if self.asks_people else None,
            input=self.input,
            cascade=match.parent,
            change=None if self.release else self.change,
            release=self.release,
            valid_for=policy.valid_for(match.phase),
            asked_at=now,
        )
        return GateRun(metadata=Metadata(name=f"{self.key}-{number}", labels=labels), spec=spec)


def plan_run(match: Match, checks: Sequence[CompiledCheck], change: Change, context: Context) -> Plan:
    """Plans the run that a request must wait for. Raises EvaluationError."""
    revisions, request = match.policy.revisions, match.request
    variables, replicas = _repeatable(match, context), parse_pointer(change.replicas_path)
    revision = revisions.of(request.target)
    # At a fixed time, or a template that reads `now` would give each retry a run of its own.
    as_sent = {**variables, "now": _EPOCH}
    fills = _fills(checks, _unscaled(as_sent, change))
    old = request.old_target and change.base
    new = revision if change.scales else revisions.without_replicas(request.target, replicas)
    key = run_key(match, _identity(match), [old, new, fills])
    former_work = [request.old_target and revisions.of(request.old_target), revision, _fills(checks, as_sent)]
    former_key = run_key(match, _identity(match), former_work)
    return Plan(
        match=match,
        checks=checks,
        key=key,
        revision=revision,
        record=match.policy.record(variables),
        input=_snapshot(variables, checks, whole=False),
        change=change,
        inputs=_digests(checks, fills),
        former_key=former_key if former_key != key else None,
    )


def plan_release_run(
    match: Match, checks: Sequence[CompiledCheck], change: Change, release: ReleaseRef, context: Context
) -> Plan:
    """The key holds nothing of the member, so that all members find one run. Raises EvaluationError."""
    if match.phase is Phase.PRE_DELETE:
        release = release.replace(version="")
    variables = _repeatable(match, context)
    inputs = {}
    with suppress(EvaluationError):  # only the member that starts the run has to be able to fill it in
        inputs = _digests(checks, _fills(checks, _unscaled({**variables, "now": _EPOCH}, change)))
    identity = ["release", match.target.namespace, release.name]
    return Plan(
        match=match,
        checks=checks,
        key=run_key(match, identity, [release.version, [check.digest for check in checks]]),
        revision=match.policy.revisions.of(match.request.target),
        record=match.policy.record(variables),
        input=_snapshot(variables, checks, whole=False),
        change=change,
        release=release,
        inputs=inputs,
    )


def plan_record(match: Match, checks: Sequence[CompiledCheck], context: Context) -> Plan:
    """A deleted object has one record, however it changed while its delete was refused. Raises EvaluationError."""
    variables = _repeatable(match, context)
    return Plan(
        match=match,
        checks=checks,
        key=run_key(match, _identity(match), []),
        revision=match.policy.revisions.of(match.request.target),
        record=match.policy.record(variables),
        input=_snapshot(variables, checks, whole=True),
    )


def run_key(match: Match, identity: object, work: object) -> str:
    return digest(match.policy.uid, match.phase, identity, work)[:_KEY_LENGTH]


def _identity(match: Match) -> object:
    target = match.target
    return target.uid or [target.group, target.kind, target.namespace, target.name]


def _fills(checks: Sequence[CompiledCheck], variables: Variables) -> list[tuple[str, Json]]:
    return [(check.digest, check.filled(variables)) for check in checks]


def _digests(checks: Sequence[CompiledCheck], fills: list[tuple[str, Json]]) -> dict[str, str]:
    return {check.name: digest(fill) for check, fill in zip(checks, fills, strict=True)}


def _unscaled(variables: Variables, change: Change) -> Variables:
    """Without what an autoscaler can change between two attempts at one request."""
    replicas, target, old = parse_pointer(change.replicas_path), variables["target"], variables["oldTarget"]
    return {
        **variables,
        "target": target if change.scales else with_fixed_replicas(target, replicas),
        "oldTarget": old and with_fixed_replicas(old, replicas),
    }


def _repeatable(match: Match, context: Context) -> Variables:
    request = match.request
    target = stable(request.target, request.old_target, creating=request.operation == "CREATE")
    old = request.old_target and without_manifest_copies(stable(request.old_target, None, creating=False))
    variables = {**match.variables(context), "target": without_manifest_copies(target), "oldTarget": old}
    require_read(variables, ["request"])
    variables["request"] = variables["request"] | {"name": name_of(target)}  # a generated one differs on each attempt
    return redact(variables)


def _snapshot(variables: Variables, checks: Sequence[CompiledCheck], *, whole: bool) -> Json:
    """`whole` keeps all of a small object, for checks that may be edited after it is gone."""
    inputs = {name: variables[name] for name in _STORED if variables.get(name) is not None}
    reads = {*TARGET_IDENTITY, ("request", "operation")}.union(*(check.input_reads for check in checks))
    if whole and len(orjson.dumps(inputs["target"])) <= _WHOLE_INPUT_BYTES:
        reads.add(("target",))
    snapshot: Json = prune(inputs, reads)
    if len(orjson.dumps(snapshot)) > MAX_INPUT_BYTES:
        raise EvaluationError(
            f"its checks read more than the {MAX_INPUT_BYTES // 1024} KiB of the target that a run can hold"
        )
    return snapshot
