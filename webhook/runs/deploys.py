"""Which run a deploy gets afterwards, and when it is due. The controller, `wait` and `test` all go by this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from webhook.api.run import GateRun, Phase, Result, Target
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context
from webhook.checks.redaction import redact
from webhook.languages.errors import EvaluationError, UnreadError
from webhook.languages.pruning import prune
from webhook.meta.objects import Json, dig, is_terminating, labels_of
from webhook.policy.compiled import Policy
from webhook.policy.fingerprint import fingerprint_of
from webhook.policy.matching import Match
from webhook.policy.request import Request, reference
from webhook.policy.store import StoredPolicy
from webhook.runs.planning import TARGET_IDENTITY, Plan, run_key


@dataclass(frozen=True, slots=True)
class ObservedRevision:
    """What is kept of one object that a policy checks after each deploy."""

    target: Target
    revision: str
    fields: Json
    """The object's identity, and what the policy's `record` reads of it."""
    covered: bool
    """By the policy's match, apart from the namespace's labels, which take a read."""
    deployed: bool
    """It has been created or changed since the policy was made."""
    healthy: "ObservedRevision | None" = None
    """Its last Healthy revision, which the next deploy may replace before a run has recorded it."""
    fingerprint: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, policy: Policy, obj: Json, *, deployed: bool) -> Self:
        return cls(
            target=reference(obj),
            revision=policy.revisions.of_rollout(obj),
            fields=prune(redact({"target": obj}), policy.record_reads | TARGET_IDENTITY)["target"],
            covered=not is_terminating(obj) and policy.scope.may_cover(obj),
            deployed=deployed,
            fingerprint=fingerprint_of(obj),
            labels=labels_of(obj),
        )


def needs_checks(policy: Policy, observed: ObservedRevision, newest: GateRun | None) -> bool:
    """Whether this revision gets the policy's validateHealths. `newest` is the object's newest run after a deploy."""
    seen_to_change = newest is not None and (bool(newest.spec.checks) or newest.spec.revision != observed.revision)
    return bool(policy.checks[Phase.POST_DEPLOY]) and (
        observed.deployed or seen_to_change or policy.spec.check_existing
    )


def still_counts(run: GateRun, policy: Policy, observed: ObservedRevision, checks: Sequence[CompiledCheck]) -> bool:
    """Whether the object's newest run stands for this revision. If it does not, another is due.

    Only the newest can: after a rollback, an earlier run has this revision too.
    """
    spec = run.spec
    edited = bool(checks) and [ref.digest for ref in spec.checks] != [check.digest for check in checks]
    outdated = edited and (policy.spec.check_existing or not spec.checks)
    void = outdated or spec.revoked or run.status.result is Result.CANCELLED
    return spec.revision == observed.revision and not void


def plan_deploy_run(
    policy: Policy, observed: ObservedRevision, checks: Sequence[CompiledCheck], context: Context
) -> Plan:
    """Without checks, the run only records that the revision was Healthy. Raises UnreadError."""
    # A deploy is found by watching, so nobody knows who made it.
    request = Request("UPDATE", observed.fields)
    match = Match(policy, Phase.POST_DEPLOY, request)
    # A run that skips validateHealths proves only health, so it must not carry what promotion looks for.
    has_record = checks or not policy.checks[Phase.POST_DEPLOY]
    return Plan(
        match=match,
        checks=checks,
        key=run_key(match, observed.target.uid, [observed.revision, [check.digest for check in checks]]),
        revision=observed.revision,
        record=_record(match, context) if has_record else {},
        input={
            "target": prune({"target": observed.fields}, TARGET_IDENTITY)["target"],
            "request": {"operation": request.operation, "userInfo": request.user_info},
        },
    )


def _record(match: Match, context: Context) -> dict[str, str]:
    try:
        return match.policy.record(match.variables(context))
    except UnreadError:
        raise
    except EvaluationError:
        return {}  # the run meets the same error, and reports it


class RevisionTracker:
    """Tells whether an object has been deployed since a policy was made."""

    def __init__(self, stored: StoredPolicy) -> None:
        self._policy = stored.policy
        self._made_at = datetime.fromisoformat(stored.metadata["creationTimestamp"])
        self._seen_at_version = int(stored.metadata["resourceVersion"])

    def observe(
        self, obj: Json, previous: ObservedRevision | None = None, *, is_news: bool = False
    ) -> ObservedRevision:
        """`is_news` is true for what a watch reports after its first list."""
        observed = ObservedRevision.of(self._policy, obj, deployed=False)
        if previous is None or previous.target.uid != observed.target.uid:
            return replace(observed, deployed=is_news or self._written_since_policy(obj))
        deployed = previous.deployed or previous.revision != observed.revision
        return replace(observed, deployed=deployed, healthy=previous.healthy)

    def _written_since_policy(self, obj: Json) -> bool:
        """For what happened while nobody was watching, the times in `managedFields` are all there is."""
        metadata = obj["metadata"]
        writes = [entry.get("time") for entry in metadata.get("managedFields", ()) if self._could_deploy(entry)]
        written_at = max(map(datetime.fromisoformat, filter(None, (metadata["creationTimestamp"], *writes))))
        if written_at == self._made_at:  # these times are in whole seconds
            return int(metadata["resourceVersion"]) > self._seen_at_version
        return written_at > self._made_at

    def _could_deploy(self, entry: Json) -> bool:
        fields = entry.get("fieldsV1") or {}
        labels = self._policy.scope.object_selector and dig(fields, "f:metadata", "f:labels")
        return not entry.get("subresource") and bool(fields.keys() - {"f:metadata", "f:status"} or labels)
