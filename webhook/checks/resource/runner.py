"""A resource check's life, which is a Job's: save a random name, create, save the UID, save the outcome, clean up."""

from collections.abc import Iterator
from datetime import datetime
from typing import Self

from webhook.api import names
from webhook.api.resource import ResourceRecord
from webhook.api.run import CheckStatus, GateRun, Result
from webhook.checks.check import Fault, Probe, Services
from webhook.checks.creating import STOP_WITHIN, MissingRightError, new_name
from webhook.checks.outcome import Outcome, State, errored
from webhook.checks.queue import JobQueue
from webhook.checks.queued import QueuedRunner
from webhook.checks.resource.check import CompiledResourceCheck
from webhook.checks.resource.client import ResourceClients
from webhook.checks.resource.template import for_run, name_stem
from webhook.checks.step import POLL, Progress, Step
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.reader import Connection
from webhook.kube.selection import IN_CLUSTER, Selection
from webhook.languages.errors import EvaluationError
from webhook.meta.labels import Requirement
from webhook.meta.objects import is_terminating, labels_of, namespace_of, uid_of
from webhook.meta.times import format_duration

_LOOK_SOON = 2.0
_OF_ANY_RUN = (Requirement(names.RUN_LABEL, "Exists", ()),)


class ResourceRunner(QueuedRunner[CompiledResourceCheck]):
    """No message gives the name before the object exists. Tenants read messages, and could take that name first."""

    def __init__(self, resources: ResourceClients, queue: JobQueue | None) -> None:
        super().__init__(queue)
        self._resources = resources

    @classmethod
    def in_cluster(cls, services: Services) -> Self:
        return cls(ResourceClients(Connection(services.client)), services.queue)

    @classmethod
    def elsewhere(cls, services: Services, cluster: Connection) -> Self:
        return cls(ResourceClients(cluster, is_remote=True), None)

    def preflight(self, check: CompiledResourceCheck, probe: Probe) -> Iterator[Fault]:
        resources, template = self._resources.of(probe.policy), check.template
        try:
            resource = resources.find(Selection(template.group, template.kind, template.version))
            namespaces = [template.namespace.literal] if template.namespace.literal else probe.namespaces
            if probe.thorough:
                for namespace in namespaces if resource.namespaced else [""]:
                    resources.require_rights(resource, namespace, keep=check.settings.keep)
        except (ReadError, MissingRightError) as error:
            yield IN_CLUSTER, str(error)
        except ApiError as error:
            if error.no_answer or error.throttled:
                raise
            yield IN_CLUSTER, f"cannot tell whether a {template.kind} can be created: {error}"

    def advance(self, check: CompiledResourceCheck, step: Step) -> Progress[CheckStatus]:
        record = step.status.resource
        if record is None and (waiting := self.wait_for_turn(step)):
            return waiting
        step = step.begin(check.timeout)
        try:
            if record is None:
                return self._name(check, step)
            return self._observe(check, step, record) if record.uid else self._create(check, step, record)
        except (EvaluationError, ReadError) as error:
            return step.ended(Result.ERROR, str(error))
        except ApiError as error:
            # The API server's words could hold the name.
            reason = str(error) if record is None or record.uid else str(error).replace(record.name, "")
            if error.transient or error.quota_exceeded or error.conflict or error.unauthorized:
                return _unfinished(check, step, errored(reason), _LOOK_SOON)
            return step.ended(Result.ERROR, f"{_describe(check, record)} was refused: {reason}")

    def clean_up(self, run: GateRun, status: CheckStatus, now: datetime, *, keep: bool) -> Progress[CheckStatus]:
        record = status.resource
        if record is None or record.state != "Live" or not status.result.final:
            return Progress(status)
        overdue = now > (status.finished_at or now) + STOP_WITHIN
        try:
            record = record if record.uid else self._adopted(run, record)
            remains = bool(record.uid) and (record.keep or self._remains_after_delete(run, record))
        except (MissingRightError, ApiError) as error:
            if self._resources.is_remote:  # it has no owner there, so this is tried again
                raise
            # A right goes for good when a Gate's Namespace does.
            remains, overdue = True, overdue or isinstance(error, MissingRightError)
        if remains and not (overdue or (record.keep and record.uid)):
            return Progress(status.replace(resource=record), _LOOK_SOON)
        # One that could not be deleted goes with its run, which owns it.
        return Progress(status.replace(resource=record.replace(state="Kept" if remains else "Deleted")))

    def _name(self, check: CompiledResourceCheck, step: Step) -> Progress[CheckStatus]:
        template, keep = check.template, check.settings.keep
        manifest, resources = template.fill(step.variables), self._resources.of(step.run.policy)
        resource = resources.find(Selection(template.group, template.kind, template.version, namespace_of(manifest)))
        namespace = namespace_of(manifest) if resource.namespaced else ""
        if resource.namespaced and not namespace:
            raise EvaluationError(f"{step.run.spec.target} is in no namespace, so the manifest must name one")
        resources.require_rights(resource, namespace, keep=keep)
        record = ResourceRecord(
            group=resource.group,
            version=resource.version,
            kind=resource.kind,
            plural=resource.plural,
            namespace=namespace,
            name=new_name(name_stem(manifest) or check.name),
            keep=keep,
        )
        return step.with_status(resource=record, tries=1).waiting(f"{_describe(check, record)} is being created")

    def _create(self, check: CompiledResourceCheck, step: Step, record: ResourceRecord) -> Progress[CheckStatus]:
        if (adopted := self._adopted(step.run, record)).uid:
            return Progress(step.status.replace(resource=adopted))
        if step.seconds_left <= 0:
            within = format_duration(check.timeout)
            return step.ended(Result.ERROR, f"nothing was created within {within}: {step.status.message}")
        obj = for_run(check.template.fill(step.variables), step.run, record)
        uid = self._resources.of(step.run.policy).create(record, obj)
        return Progress(step.status.replace(resource=record.replace(uid=uid)))

    def _adopted(self, run: GateRun, record: ResourceRecord) -> ResourceRecord:
        """With its UID if it exists already, because an earlier leader created it and crashed before saving."""
        obj = self._resources.of(run.policy).get(record)
        return record.replace(uid=uid_of(obj)) if obj and labels_of(obj).get(names.RUN_LABEL) == run.name else record

    def _observe(self, check: CompiledResourceCheck, step: Step, record: ResourceRecord) -> Progress[CheckStatus]:
        obj = self._resources.of(step.run.policy).get(record)
        if obj is None or uid_of(obj) != record.uid or is_terminating(obj):
            return step.ended(Result.ERROR, f"{record} was deleted before its outcome was known")
        outcome = check.assess(obj, step.variables, step.context)
        if outcome.state is State.PASS:
            return step.ended(Result.PASSED, f"{record} passed")
        if outcome.state is State.FAIL:
            return step.ended(Result.FAILED, f"{record}: {outcome.message}")
        watched = Selection(record.group, record.kind, record.version, record.namespace, record.name, _OF_ANY_RUN)
        return _unfinished(check, step, outcome, POLL, watched)

    def _remains_after_delete(self, run: GateRun, record: ResourceRecord) -> bool:
        resources = self._resources.of(run.policy)
        obj = resources.get(record)
        if obj and uid_of(obj) == record.uid and not is_terminating(obj):
            resources.delete(record)
            obj = resources.get(record)
        return obj is not None and uid_of(obj) == record.uid


def _unfinished(
    check: CompiledResourceCheck, step: Step, outcome: Outcome, look: float, *watch: Selection
) -> Progress[CheckStatus]:
    it = _describe(check, step.status.resource)
    if step.seconds_left > 0:
        return step.waiting(f"{it}: {outcome.message}", min(look, step.seconds_left), watch)
    result = Result.ERROR if outcome.state is State.ERROR else Result.FAILED
    return step.ended(result, f"{it} did not pass within {format_duration(check.timeout)}: {outcome.message}")


def _describe(check: CompiledResourceCheck, record: ResourceRecord | None) -> str:
    return str(record) if record and record.uid else f"its {check.template.kind}"
