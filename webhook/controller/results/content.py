"""What of a run its target's namespace may see."""

import json

from webhook.api import names
from webhook.api.result import (
    MAX_RESULT_BYTES,
    CheckJob,
    CheckResult,
    ClusterResult,
    GateResultSpec,
    GateResultStatus,
    LatestDeploy,
)
from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Phase, Result
from webhook.checks.job.excerpt import MAX_EXCERPT_BYTES
from webhook.checks.step import MAX_MESSAGE_LENGTH
from webhook.kube.resources import RUNS, SECRETS
from webhook.meta.objects import Json
from webhook.meta.text import shorten

# The rest is for the spec, the metadata and the indentation.
_MAX_STATUS_BYTES = MAX_RESULT_BYTES * 3 // 4
_MAX_DIFF_BYTES = MAX_RESULT_BYTES // 2
_SHORTEST_TEXT = 16


def spec_of(run: GateRun) -> GateResultSpec:
    spec = run.spec
    # The `view` role reads no Secrets, and a revision would let it test guesses at one.
    of_secret = (spec.target.group, spec.target.kind) == SECRETS.group_kind
    return GateResultSpec(
        run_uid=run.metadata.uid or "",
        policy=spec.policy,
        phase=spec.phase,
        target=spec.target,
        revision="" if of_secret else spec.revision,
        attempt=spec.attempt,
        requester=spec.requester,
        cascade=spec.cascade,
        release=spec.release,
    )


def labels_for(run: GateRun) -> dict[str, str]:
    return run.policy.labels | {names.PHASE_LABEL: run.spec.phase.value, names.TARGET_UID_LABEL: run.spec.target.uid}


def owner_of(run: GateRun) -> Json:
    """Neither a controller nor `blockOwnerDeletion`, so that no owner waits for its results.

    Argo CD draws its tree from owners, and takes nothing that has one for an orphan.
    """
    if run.spec.phase is Phase.POST_DEPLOY:
        target = run.spec.target
        return {"apiVersion": target.api_version, "kind": target.kind, "name": target.name, "uid": target.uid}
    return {"apiVersion": RUNS.api_version, "kind": RUNS.kind, "name": run.name, "uid": run.metadata.uid}


def status_of(run: GateRun, latest_deploy: LatestDeploy | None, *, with_diff: bool = False) -> GateResultStatus:
    """Messages and logs are halved until it fits. A diff is shown whole or not at all."""
    diff = run.spec.diff if with_diff else None
    if size_of({"diff": diff}) > _MAX_DIFF_BYTES:
        diff = "! The change is too long to show here. Whoever may read the run can see it."
    log_length = MAX_EXCERPT_BYTES
    while True:
        status = _status(run, log_length).replace(latest_deploy=latest_deploy, diff=diff)
        if size_of(status.to_json()) <= _MAX_STATUS_BYTES or log_length <= _SHORTEST_TEXT:
            return status
        log_length //= 2


def size_of(value: Json) -> int:
    """At most this many bytes. Go writes <, > and & in six each: https://pkg.go.dev/encoding/json#Marshal"""
    text = json.dumps(value)
    return len(text) + 5 * sum(map(text.count, "<>&"))


def _status(run: GateRun, log_length: int) -> GateResultStatus:
    spec, status = run.spec, run.status
    message_length = max(_SHORTEST_TEXT, log_length * MAX_MESSAGE_LENGTH // MAX_EXCERPT_BYTES)
    return GateResultStatus(
        result=status.result,
        message=shorten(status.message, message_length),
        asked_at=spec.asked_at,
        finished_at=status.finished_at,
        answered_at=spec.answered_at,
        revoked=spec.revoked,
        superseded_at=spec.superseded_at,
        voided_at=spec.voided_at,
        outdated_by=status.outdated_by,
        expired=status.expired,
        checks=[_check(check, message_length, log_length) for check in run.check_statuses],
        # The run's generation would mean nothing here. A result's spec never changes.
        conditions=[condition.replace(observed_generation=1) for condition in status.conditions],
    )


def _check(check: CheckStatus, message_length: int, log_length: int) -> CheckResult:
    job = check.job
    return CheckResult(
        name=check.name,
        result=check.result,
        skipped=check.skipped,
        message=shorten(check.message, message_length),
        started_at=check.started_at,
        deadline=check.deadline,
        finished_at=check.finished_at,
        job=job and CheckJob(namespace=job.namespace, name=job.name, uid=job.uid),
        approval=check.approval,
        stands_until=check.stands_until,
        inherited_from=check.inherited_from,
        tries=check.tries,
        clusters=_clusters(check, message_length, log_length),
        **_evidence(check, message_length, log_length),
    )


def _clusters(check: CheckStatus, message_length: int, log_length: int) -> list[ClusterResult]:
    most_telling = sorted(check.clusters, key=lambda entry: (not entry.result.failed, entry.result is Result.PASSED))
    shown = {entry.name for entry in most_telling[: log_length // _SHORTEST_TEXT]}
    return [
        ClusterResult(
            name=entry.name,
            result=entry.result,
            skipped=entry.skipped,
            message=shorten(entry.message, message_length),
            **_evidence(entry, message_length, log_length),
        )
        for entry in check.clusters
        if entry.name in shown
    ]


def _evidence(status: CheckStatus | ClusterStatus, message_length: int, log_length: int) -> Json:
    return {
        "exit_code": status.exit_code,
        "log_tail": shorten(status.log_tail, message_length) if status.show_log and status.log_tail else None,
        "log": shorten(status.log, log_length) if status.show_log and status.log else None,
    }
