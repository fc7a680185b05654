"""The JSON that the commands print. Scripts depend on it, so it is spelled out here and not dumped from the models.

Every key is always present. What is unknown or has not happened is null.
"""

from collections.abc import Mapping
from datetime import datetime

from webhook.api.policy import Failure
from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Target
from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json
from webhook.meta.times import format_time


def of_run(run: GateRun, logs: Mapping[tuple[str, str], str] | None = None) -> Json:
    spec, status = run.spec, run.status
    return {
        "name": run.name,
        "policy": spec.policy,
        "phase": spec.phase.value,
        "target": of_target(spec.target),
        "release": spec.release and {"name": spec.release.name, "version": spec.release.version or None},
        "revision": spec.revision or None,
        "attempt": spec.attempt,
        "requester": spec.requester or None,
        "diff": spec.diff,
        "revoked": spec.revoked,
        "result": status.result.value,
        "message": status.message,
        "askedAt": _time(spec.asked_at),
        "finishedAt": _time(status.finished_at),
        "checks": [_of_check(check, (logs or {}).get((run.name, check.name))) for check in run.check_statuses],
    }


def of_target(target: Target) -> Json:
    return {
        "group": target.group,
        "kind": target.kind,
        "namespace": target.namespace,
        "name": target.name,
        "uid": target.uid or None,
    }


def of_waiver(waiver: GateWaiver) -> Json:
    spec, target = waiver.spec, waiver.spec.target
    return {
        "name": waiver.metadata.name,
        "policy": spec.policy,
        "reason": spec.reason,
        "expiresAt": _time(spec.expires_at),
        "checks": spec.checks,
        "phases": spec.phases and [phase.value for phase in spec.phases],
        "users": spec.users,
        "createdBy": waiver.creator,
        "target": target
        and {"group": target.group, "kind": target.kind, "namespace": target.namespace, "name": target.name},
    }


def _of_check(check: CheckStatus, live_log: str | None) -> Json:
    approval = check.approval and {
        "needed": check.approval.needed,
        "approvedBy": check.approval.approved_by,
        "rejectedBy": check.approval.rejected_by,
    }
    clusters = [_progress(entry) | _evidence(entry, None) for entry in check.clusters]
    return _progress(check) | {"approval": approval} | _evidence(check, live_log) | {"clusters": clusters}


def _progress(status: CheckStatus | ClusterStatus) -> Json:
    return {
        "name": status.name,
        "result": status.result.value,
        "skipped": status.skipped,
        "message": status.message,
        "startedAt": _time(status.started_at),
        "deadline": _time(status.deadline),
        "finishedAt": _time(status.finished_at),
        "job": status.job and {"namespace": status.job.namespace, "name": status.job.name},
    }


def _evidence(status: CheckStatus | ClusterStatus, live_log: str | None) -> Json:
    return {"tries": status.tries, "exitCode": status.exit_code, "log": live_log or status.log_tail}


def of_failure(policy: str, failure: Failure) -> Json:
    return {
        "time": _time(failure.time),
        "policy": policy,
        "phase": failure.phase.value,
        "target": of_target(failure.target),
        "check": failure.check or None,
        "message": failure.message,
        "run": failure.run,
    }


def _time(time: datetime | None) -> str | None:
    return format_time(time) if time else None
