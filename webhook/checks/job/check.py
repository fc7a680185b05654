"""The check that runs a Job."""

from datetime import datetime, timedelta

from webhook.api.check import Check
from webhook.api.run import CheckStatus, GateRun, JobRecord, Phase
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Variables
from webhook.checks.job.template import JobTemplate
from webhook.checks.location import Location
from webhook.checks.shape import FLEET_FIELDS, refuse_other_fields
from webhook.meta.objects import CLAIM, JOB, POD, Json, controller_of, dig, kind_of, name_of, namespace_of, uid_of

# The Job controller may still be creating a Pod when the check ends.
_CREATED_WITHIN = timedelta(minutes=1)


class CompiledJobCheck(CompiledCheck):
    field = "jobCheck"
    noun = "Job"
    remembered = True

    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        super().__init__(check, phase, location)
        assert check.job_check
        refuse_other_fields(check, "jobCheck", phase, location, FLEET_FIELDS)
        self.template = JobTemplate(check.job_check, location.at("jobCheck"))
        self.timeout = check.job_check.timeout
        self.input_reads = self.template.reads

    @property
    def needs_pod_template(self) -> bool:
        return self.template.check.from_target is not None

    def filled(self, variables: Variables) -> Json:
        return self.fleet.filled(variables, self.template.reads, self._fill) if self.fleet else self._fill(variables)

    def _fill(self, variables: Variables) -> Json:
        job = self.template.fill(variables)
        # Stored keys digest exactly this shape, so a newer field appears only if it is used.
        filled: Json = {"job": [job.keyed_spec, job.namespace], "selections": [], "queries": None}
        if job.ref and self.template.ref_reads:
            filled |= {"jobRef": job.ref.to_json()}
        return filled | {"metadata": job.metadata} if job.metadata else filled

    @staticmethod
    def created(run: GateRun, status: CheckStatus, obj: Json) -> bool:
        """The Job, its Pods, and the claims of their ephemeral volumes.

        The run holds the Job's random name before the Job exists. The others are named after the Job, so no object
        that was there before can be made to pass for one.
        """
        record = status.job
        if record is None or record.namespace != namespace_of(obj):
            return False
        if kind_of(obj) == JOB:
            made_by_run = record.uid or not uid_of(obj) or controller_of(obj).get("kind") == "GateRun"
            return name_of(obj) == record.name and bool(made_by_run) and _is_the_job(record, uid_of(obj))
        if not uid_of(obj):  # only the Job is created by Holdfast itself
            return False
        if not name_of(obj).startswith(f"{record.name}-") or _was_created_afterwards(status, obj):
            return False
        owner = controller_of(obj)
        if kind_of(obj) == POD:
            return owner.get("name") == record.name and _is_the_job(record, owner["uid"])
        return kind_of(obj) == CLAIM and owner.get("kind") == "Pod" and owner["name"].startswith(f"{record.name}-")


def _is_the_job(record: JobRecord, uid: str) -> bool:
    """The UID is saved just after the Job is created."""
    return record.uid == uid if record.uid else record.state == "Live"


def _was_created_afterwards(status: CheckStatus, obj: Json) -> bool:
    created = dig(obj, "metadata", "creationTimestamp")
    return bool(
        created and status.finished_at and datetime.fromisoformat(created) > status.finished_at + _CREATED_WITHIN
    )
