"""A GateResult in the shape of a run, so that the commands show and judge both alike."""

from webhook.api.clusters import ClusterAccess
from webhook.api.result import CheckResult, GateResult
from webhook.api.run import CheckRef, CheckStatus, ClusterStatus, GateRun, GateRunSpec, GateRunStatus, JobRecord

PUBLISHED_WITHIN = 3.0
"""How many seconds a command waits for a result to catch up with its run."""


def as_run(result: GateResult) -> GateRun:
    """What a result does not tell is left empty."""
    spec, status = result.spec, result.status
    assert status.asked_at, "a result without a status has been left out"
    return GateRun(
        metadata=result.metadata,
        spec=GateRunSpec(
            policy=spec.policy,
            policy_uid=spec.policy,
            phase=spec.phase,
            target=spec.target,
            revision=spec.revision,
            key=result.name.rpartition("-")[0],
            attempt=spec.attempt,
            checks=[CheckRef(name=check.name, digest="") for check in status.checks],
            requester=spec.requester,
            diff=status.diff,
            cascade=spec.cascade,
            release=spec.release,
            asked_at=status.asked_at,
            answered_at=status.answered_at,
            revoked=status.revoked,
            superseded_at=status.superseded_at,
            voided_at=status.voided_at,
        ),
        status=GateRunStatus(
            result=status.result,
            message=status.message,
            finished_at=status.finished_at,
            expired=status.expired,
            outdated_by=status.outdated_by,
            # Conditions come with the controller's first step.
            checks=[_as_check(check) for check in status.checks] if status.conditions else [],
        ),
    )


def is_published(result: GateResult) -> bool:
    """Its status is written just after it is created."""
    return result.status.asked_at is not None


def _as_check(check: CheckResult) -> CheckStatus:
    """A result does not say whether a finished Job is still there."""
    job = check.job and JobRecord(**dict(check.job), state="Kept" if check.result.final else "Live")
    clusters = [ClusterStatus(**dict(each), access=ClusterAccess(namespace="", secret="")) for each in check.clusters]
    return CheckStatus(**dict(check) | {"job": job, "clusters": clusters})
