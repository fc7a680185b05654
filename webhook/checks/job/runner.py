"""A Job check's life, one step to a call. The caller saves the run's status between steps.

The order makes a crash anywhere repeat nothing: save a random name, create, save the UID, save the outcome, delete.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Self

from webhook.api.check import JobCheck
from webhook.api.run import CheckStatus, GateRun, JobRecord, Result
from webhook.checks.check import Fault, Probe, Services
from webhook.checks.creating import STOP_WITHIN, MissingRightError, new_name
from webhook.checks.job import manifest, outcome, placement
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.job.client import JobClients, JobSource, refusal_text
from webhook.checks.job.outcome import JobResult
from webhook.checks.job.preflight import JobPreflight
from webhook.checks.job.remote import RemoteJobs
from webhook.checks.queue import JobQueue
from webhook.checks.queued import QueuedRunner
from webhook.checks.step import MAX_MESSAGE_LENGTH, Progress, Step, soonest
from webhook.kube.errors import ApiError
from webhook.kube.reader import Connection
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import Json, dig, is_terminating, uid_of
from webhook.meta.text import shorten
from webhook.meta.times import format_duration
from webhook.reporting import metrics

# Watches wake a run when its Job or Pods change. These are for Events, which are not watched, and for a dead watch.
_LOOK_SOON, _LOOK_ANYWAY = 2.0, 10.0
_NOT_STARTED = "it had not started"


class JobRunner(QueuedRunner[CompiledJobCheck]):
    def __init__(self, jobs: JobSource, queue: JobQueue | None, preflight: JobPreflight) -> None:
        super().__init__(queue)
        self._jobs = jobs
        self._preflight = preflight

    @classmethod
    def in_cluster(cls, services: Services) -> Self:
        jobs, queue = JobClients(services.client, services.wake_run), services.queue
        metrics.gauge("holdfast_jobs", lambda: [([state], size) for state, size in queue.sizes().items()])
        return cls(jobs, queue, JobPreflight(jobs, services.wake_preflight))

    @classmethod
    def elsewhere(cls, services: Services, cluster: Connection) -> Self:
        jobs = RemoteJobs(cluster.client, services.client)
        return cls(jobs, None, JobPreflight(jobs, services.wake_preflight))

    def start(self, runs: list[GateRun]) -> None:
        super().start(runs)
        for informer in self._jobs.informers:
            informer.start()

    def preflight(self, check: CompiledJobCheck, probe: Probe) -> Iterator[Fault]:
        return self._preflight.faults(check, probe)

    def advance(self, check: CompiledJobCheck, step: Step) -> Progress[CheckStatus]:
        record = step.status.job
        try:
            if record is None or step.status.retry_at:
                return self._name(check, step)
            if not record.uid:
                return self._create(check, step, record)
            return self._observe(check.template.check, step, record)
        except EvaluationError as error:
            return step.ended(Result.ERROR, str(error))

    def clean_up(self, run: GateRun, status: CheckStatus, now: datetime, *, keep: bool) -> Progress[CheckStatus]:
        record = status.job
        if record is None or record.state == "Deleted" or not (status.result.final or status.retry_at):
            return Progress(status)
        try:
            return self._remove(run, status, record, now, keep=keep)
        except MissingRightError:
            if self._jobs.of(run.policy).is_remote:  # it has no owner there, so this is tried again
                raise
            # As when the Gate's Namespace has gone. The Job's own deadline stops it, and it goes with its run.
            return Progress(status.replace(job=record.replace(state="Deleted")))

    def _remove(
        self, run: GateRun, status: CheckStatus, record: JobRecord, now: datetime, *, keep: bool
    ) -> Progress[CheckStatus]:
        jobs = self._jobs.of(run.policy)
        record = record if record.uid else self._adopted(run, record)
        if not record.uid:
            return Progress(status.replace(job=record.replace(state="Deleted")))
        keep_for = (record.keep_until - now).total_seconds() if keep and record.keep_until else 0
        refused = keep_for <= 0 and not jobs.delete(record)
        overdue = now > (status.finished_at or status.retry_at or now) + STOP_WITHIN
        if record.state == "Live" and not overdue and any(map(outcome.is_active, jobs.pods(record))):
            return Progress(status.replace(job=record), _LOOK_SOON)
        if keep_for > 0 or (refused and not overdue):
            return Progress(status.replace(job=record.replace(state="Kept")), _LOOK_ANYWAY if refused else keep_for)
        return Progress(status.replace(job=record.replace(state="Deleted")))

    def _name(self, check: CompiledJobCheck, step: Step) -> Progress[CheckStatus]:
        status = step.status
        if status.retry_at and step.seconds_left <= 0:
            return step.ended(Result.FAILED, status.message)
        if status.retry_at and step.now < status.retry_at:
            return Progress(status, (status.retry_at - step.now).total_seconds())
        namespace = check.template.fill(step.variables).namespace
        if waiting := self.wait_for_turn(step):
            if status.retry_at:  # its timeout is running, and its message says why the last try failed
                return Progress(status, soonest(waiting.requeue_after, _LOOK_ANYWAY, step.seconds_left))
            return waiting
        namespace = namespace or self._jobs.of(step.run.policy).default_namespace(step.run.spec.target)
        record = JobRecord(namespace=namespace, name=new_name(status.name))
        step = step.begin(check.timeout).with_status(job=record, retry_at=None, tries=status.tries + 1)
        return step.waiting(f"{_describe(record)} is starting")

    def _create(self, check: CompiledJobCheck, step: Step, record: JobRecord) -> Progress[CheckStatus]:
        jobs, is_gate = self._jobs.of(step.run.policy), bool(step.run.policy.namespace)
        jobs.require_rights(record.namespace)
        if (adopted := self._adopted(step.run, record)).uid:
            return Progress(step.status.replace(job=adopted))
        source = check.template.check
        if step.seconds_left <= 0:
            return step.ended(Result.FAILED, _out_of_time(record, source))
        filled = check.template.fill(step.variables)
        referenced = jobs.referenced_job(filled.ref) if filled.ref else None
        # Another policy may hold a Gate's Job, and would take each try with a shorter deadline for a new change.
        seconds = source.timeout.total_seconds() if is_gate else step.seconds_left
        job = manifest.with_defaults(source, filled, referenced=referenced, seconds=seconds)
        job = jobs.tied_to_run(manifest.for_run(job, step.run, record), source)
        template = job["spec"]["template"]
        pod = template["spec"]
        if not pod.get("nodeName") and (holder := jobs.claim_holder(record.namespace, pod)):
            template["spec"] = placement.beside(holder, pod)
        try:
            return Progress(step.status.replace(job=record.replace(uid=jobs.create(job))))
        except ApiError as error:
            reason = refusal_text(error, source, record.namespace)
            if error.transient or error.quota_exceeded:
                return _pending(step, record, reason, look=_LOOK_SOON)
            if error.conflict or error.unauthorized:
                raise
            if error.namespace_terminating and not (filled.namespace or is_gate or jobs.is_remote):
                # It began just now, so another is chosen.
                return Progress(step.status.replace(job=None, tries=step.status.tries - 1))
            self._preflight.note_refusal(step.run.policy, check, job)
            return step.ended(Result.ERROR, reason)

    def _adopted(self, run: GateRun, record: JobRecord) -> JobRecord:
        """With its UID if the Job exists already, because an earlier leader created it and crashed before saving."""
        jobs = self._jobs.of(run.policy)
        job = jobs.get(record)
        return record.replace(uid=uid_of(job)) if job and jobs.belongs_to(job, run) else record

    def _observe(self, check: JobCheck, step: Step, record: JobRecord) -> Progress[CheckStatus]:
        jobs = self._jobs.of(step.run.policy)
        job = jobs.get(record)
        if job is None or uid_of(job) != record.uid or is_terminating(job):
            return step.ended(Result.ERROR, f"{_describe(record)} was deleted before its outcome was known")
        pods = jobs.pods(record)
        result = outcome.result_of(job, pods)
        if result and result.passed:
            step = self._with_evidence(step, record, outcome.deciding_container(pods, passed=True))
            return step.ended(Result.PASSED, f"{_describe(record)} completed")
        if result and result.result is Result.ERROR:
            return step.ended(Result.ERROR, f"{_describe(record)}: {result.message}")
        if result or step.seconds_left <= 0:
            return self._fail(check, step, record, pods=pods, result=result)
        if job["spec"].get("suspend"):  # by a queueing system such as Kueue, or by hand
            return _pending(step, record, "it was suspended", state="is suspended", look=_LOOK_ANYWAY)
        return self._describe_progress(step, record, pods)

    def _describe_progress(self, step: Step, record: JobRecord, pods: list[Json]) -> Progress[CheckStatus]:
        active = [pod for pod in pods if outcome.is_active(pod)]
        running = any(dig(pod, "status", "phase") == "Running" for pod in active)
        look = _LOOK_ANYWAY if running else _LOOK_SOON
        if reason := next(filter(None, map(outcome.pending_reason, active)), None):
            return _pending(step, record, reason, look=look)
        if running or (pods and not active):
            return _pending(step, record, "it was still running", state="is running", look=look)
        jobs = self._jobs.of(step.run.policy)
        if warning := jobs.last_warning(record.namespace, uid_of(active[0]) if active else record.uid):
            return _pending(step, record, warning, look=look)
        return _pending(step, record, None, state="is starting", look=look)

    def _fail(
        self, check: JobCheck, step: Step, record: JobRecord, *, pods: list[Json], result: JobResult | None
    ) -> Progress[CheckStatus]:
        container = outcome.deciding_container(pods, passed=False)
        step = self._with_evidence(step, record, container)
        status = step.status
        if result is None or (result.reason == "DeadlineExceeded" and step.seconds_left < _LOOK_SOON):
            message = _out_of_time(record, check)
        elif container and container.exit_code and result.reason != "DeadlineExceeded":
            detail = f" ({container.reason})" if container.reason not in ("", "Error") else ""
            message = f"{_describe(record)} exited {container.exit_code}{detail}"
        else:
            message = f"{_describe(record)} failed: {result.message or result.reason or 'its Pod failed'}"
        jobs = self._jobs.of(step.run.policy)
        beside_target = record.namespace == step.run.spec.target.own_namespace and not jobs.is_remote
        show_log = beside_target if check.show_logs is None else check.show_logs
        log = container and jobs.excerpt(record.namespace, container)
        step = step.with_status(log=log, show_log=show_log)
        if status.log_tail and show_log:
            message += f":\n{status.log_tail}" if "\n" in status.log_tail else f": {status.log_tail}"
        elif status.log_tail:
            message += f" (its log is in run {step.run.name}, which an admin can read)"

        # A last try that the timeout cut short says less than the failure before it.
        if result is None and status.last_failure:
            message = f"{message}\nThe try before: {status.last_failure}"
        if check.retry_every and check.retry_every.total_seconds() < step.seconds_left:
            failed = step.waiting(message).status
            return Progress(failed.replace(retry_at=step.now + check.retry_every, last_failure=failed.message))
        keep_until = step.now + check.keep_failed_for if check.keep_failed_for else None
        return step.with_status(job=record.replace(keep_until=keep_until)).ended(Result.FAILED, message)

    def _with_evidence(self, step: Step, record: JobRecord, container: outcome.ContainerResult | None) -> Step:
        jobs = self._jobs.of(step.run.policy)
        text = container and (container.termination_message or jobs.log(record.namespace, container))
        log_tail = outcome.tail(text) if text else ""
        exit_code = container and container.exit_code
        return step.with_status(exit_code=exit_code, log_tail=log_tail or None, log=None, show_log=None)


def _pending(
    step: Step, record: JobRecord, reason: str | None, *, look: float, state: str = ""
) -> Progress[CheckStatus]:
    """`reason` is saved for a timeout's message, because the Job's deadline deletes the Pod."""
    step = step.with_status(job=record.replace(pending_reason=reason and shorten(reason, MAX_MESSAGE_LENGTH)))
    message = f"{_describe(record)} {state}" if state else f"{_describe(record)}: {reason}"
    return step.waiting(message, min(look, step.seconds_left))


def _describe(record: JobRecord) -> str:
    return f"Job {record.namespace}/{record.name}"


def _out_of_time(record: JobRecord, check: JobCheck) -> str:
    within = format_duration(check.timeout)
    return f"{_describe(record)} did not finish within {within}: {record.pending_reason or _NOT_STARTED}"
