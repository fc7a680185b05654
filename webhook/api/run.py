"""GateRun: the record of checks that take time, for one policy, phase and target."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from webhook.api.approval import ApprovalStatus
from webhook.api.base import Condition, Duration, Frozen, Metadata, MicroTime, Model
from webhook.api.clusters import ClusterAccess
from webhook.api.notify import UnsentEvent
from webhook.api.reference import PolicyRef
from webhook.api.resource import ResourceRecord
from webhook.meta.objects import NAMESPACE, Json, qualified

MAX_UNFINISHED_RUNS = 100
"""In one namespace, for one GatePolicy or for all of its Gates together."""
MAX_UNFINISHED_RECORDS = 1000
"""The same for runs after a delete, of which one Namespace may need many at once."""


class Phase(StrEnum):
    PRE_DEPLOY = "PreDeploy"
    POST_DEPLOY = "PostDeploy"
    PRE_DELETE = "PreDelete"
    POST_DELETE = "PostDelete"

    @property
    def gates(self) -> bool:
        """Whether a request waits for this phase."""
        return self in (Phase.PRE_DEPLOY, Phase.PRE_DELETE)

    @property
    def deletes(self) -> bool:
        return self in (Phase.PRE_DELETE, Phase.POST_DELETE)


class Result(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    PASSED = "Passed"
    FAILED = "Failed"
    ERROR = "Error"
    CANCELLED = "Cancelled"

    @property
    def final(self) -> bool:
        return self not in (Result.PENDING, Result.RUNNING)

    @property
    def failed(self) -> bool:
        return self in (Result.FAILED, Result.ERROR)


class Target(Frozen):
    group: str = ""
    """The API group. Empty for the core group."""
    version: str = ""
    """The API version."""
    kind: str
    """The kind."""
    namespace: str = ""
    """The namespace. Empty for a cluster-scoped object."""
    name: str
    """The name, or the `generateName` of an object that is being created without one."""
    uid: str = ""
    """The UID. Empty while the object is being created."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def own_namespace(self) -> str:
        """A Namespace counts as being in itself."""
        return self.name if (self.group, self.kind) == NAMESPACE else self.namespace

    def has_name_of(self, other: "Target") -> bool:
        """Whether both have the same kind, namespace and name. Their versions and UIDs may differ."""
        same_kind = (self.group, self.kind) == (other.group, other.kind)
        return same_kind and (self.namespace, self.name) == (other.namespace, other.name)

    def __str__(self) -> str:
        return f"{self.kind} {qualified(self.namespace, self.name)}"


class CheckRef(Model):
    name: str
    """The check's name in the policy."""
    digest: str
    """A digest of the check. If the policy's check changes, an unfinished run is cancelled."""
    inputs: str | None = None
    """A digest of the check as it is filled in for this target."""
    inherit_from: str | None = None
    """An earlier run for the same change that has run this check, or is running it. It is not run again."""


class Change(Frozen):
    digest: str
    """A digest of the target's old and new content, without its replica count."""
    base: str = ""
    """A digest of the stored object's content, without its replica count. Empty for a create."""
    replicas_path: str = ""
    """A JSON Pointer to the replica count, which autoscalers change."""
    replicas: int | None = None
    """The new object's replica count."""
    scales: bool = False
    """The request sets that count. Otherwise it only carries what is stored."""
    resource_version: str = ""
    """A resourceVersion at which the change had not been stored."""

    def is_same_as(self, other: "Change") -> bool:
        """An autoscaler can make a retry carry another count, or set again the count that it had left alone."""
        return self.digest == other.digest and (self.replicas == other.replicas or not (self.scales or other.scales))


class Repetition(Frozen):
    since: MicroTime
    """When the requester's first run in this series was asked for."""
    fields: dict[str, str] = Field(default_factory=dict)
    """A short digest of each part of the target, by JSON Pointer, to name those that differ next time."""


class MemberUse(Frozen):
    change: Change
    """The change of this member that the pass admitted."""
    admitted_at: MicroTime
    """When it last did."""


class ReleaseRef(Frozen):
    name: str
    """The policy's `release.name`, filled in."""
    version: str = ""
    """The policy's `release.version`, filled in. Empty before a delete."""


class GateRunSpec(Model):
    policy: str
    """The GatePolicy's name, or a Gate's `NAMESPACE/NAME`."""
    policy_uid: str = Field(alias="policyUID")
    """The policy's UID. An unfinished run of any other policy with that name is cancelled."""
    phase: Phase
    """The point in the target's life."""
    target: Target
    """The object that is deployed or deleted."""
    revision: str
    """A digest of the target without its metadata and status."""
    key: str
    """What attempts at the same work share. The run is named `<key>-<attempt>`."""
    attempt: int
    """Which attempt this is, from 1."""
    checks: list[CheckRef] = Field(default_factory=list)
    """The checks to run, in order. Their definitions stay in the policy."""
    record: dict[str, str] = Field(default_factory=dict)
    """The policy's `record`, filled in."""
    requester: str = ""
    """The user whose request started the run. Empty after a deploy, which is found by watching."""
    senders: dict[str, MicroTime] | None = None
    """If it asks for approval: everyone who has sent the request, and when they first did."""
    diff: str | None = None
    """If it asks for approval: what the request changes, in at most 32 KiB and without a Secret's data."""
    input: Json = Field(default_factory=dict)
    """What the checks read of `target`, `oldTarget`, `request`, `namespaceObject` and `release`: at most 256 KiB, and
    never a Secret's data."""
    cascade: Target | None = None
    """The Namespace or CustomResourceDefinition whose deletion started the run."""
    valid_for: Duration | None = None
    """How long an unused pass keeps."""
    asked_at: MicroTime
    """When the run was asked for. After a delete: when the delete was last admitted."""
    answered_at: MicroTime | None = None
    """When a failure first denied a request, or a pass last admitted one."""
    revoked: bool = False
    """Set by `holdfast rerun`: the run is cancelled if unfinished, and decides nothing more."""
    change: Change | None = None
    """The one change that a pass admits. A release's run has `members` instead."""
    superseded_at: MicroTime | None = None
    """When its requester sent something newer. It is then cancelled if unfinished, and decides nothing more."""
    voided_at: MicroTime | None = None
    """When its passes stopped counting: another version of its release was admitted, or, before a delete, a check
    that its Job had waited for failed again."""
    repetition: Repetition | None = None
    """Set if the run superseded one that its requester had only just started."""
    release: ReleaseRef | None = None
    """The release that the run is for. `target` is then the member whose request started it."""
    members: dict[str, MemberUse] | None = None
    """The members that a release's pass has admitted a deploy of, by `GROUP/KIND/NAME`."""


class JobRecord(Frozen):
    namespace: str
    """The Job's namespace."""
    name: str
    """The Job's name, saved before it is created."""
    uid: str = ""
    """The Job's UID, saved once it exists."""
    state: Literal["Live", "Kept", "Deleted"] = "Live"
    """`Live` while a Pod may be running, `Kept` for `keepFailedFor`, then `Deleted`."""
    keep_until: MicroTime | None = None
    """When a failed Job that is kept will be deleted."""
    pending_reason: str | None = None
    """What the Job was last seen to be waiting on, for the message if it runs out of time."""

    @property
    def pod_selector(self) -> str:
        return f"batch.kubernetes.io/controller-uid={self.uid}"


class _CheckProgress(Frozen):
    """What is recorded of a check, whether in this cluster or in another."""

    name: str
    """The check's name."""
    result: Result = Result.PENDING
    """How far the check has got."""
    skipped: bool = False
    """It passed because its `when` was false."""
    message: str = ""
    """What it waits on, or why it ended as it did."""
    started_at: MicroTime | None = None
    """When its timeout began."""
    deadline: MicroTime | None = None
    """When its timeout runs out."""
    finished_at: MicroTime | None = None
    """When it ended."""
    job: JobRecord | None = None
    """Its latest Job."""
    resource: ResourceRecord | None = None
    """The object that its `resourceCheck` created."""
    tries: int = 0
    """How many Jobs it has started, or objects it has created."""
    retry_at: MicroTime | None = None
    """When `retryEvery` starts the next Job."""
    last_failure: str | None = None
    """With `retryEvery`, why the Job before the latest one failed."""
    exit_code: int | None = None
    """The exit code of the container that decided the outcome."""
    log_tail: str | None = None
    """That container's termination message, or the end of its log: at most 20 lines and 2 KiB."""
    log: str | None = None
    """If the Job failed, the start and the end of that container's log: at most 32 KiB."""
    show_log: bool | None = None
    """If the Job failed, whether `showLogs` lets the people in the target's namespace see its log."""

    @property
    def active(self) -> bool:
        """Something that it created may be running. What is in its `clusters` does not count."""
        return any(record and record.state == "Live" for record in (self.job, self.resource))

    @property
    def cleaned_up(self) -> bool:
        """Nothing that it created is left to remove."""
        return not self.active and (self.job is None or self.job.state == "Deleted")


_PROGRESS = [field for field in _CheckProgress.model_fields if field != "name"]


class ClusterStatus(_CheckProgress):
    name: str
    """The cluster's name."""
    access: ClusterAccess
    """Where its credentials are, because the check may be gone from its policy when it is time to clean up."""
    reached: bool = False
    """The cluster has answered, so its Job or resource may take one of the places that `maxParallel` allows."""

    def as_check(self, name: str) -> "CheckStatus":
        """The status that the check of this name would have if it ran in this cluster alone."""
        return CheckStatus(name=name, **{field: getattr(self, field) for field in _PROGRESS})

    def updated(self, status: "CheckStatus") -> Self:
        return self.replace(**{field: getattr(status, field) for field in _PROGRESS})


class CheckStatus(_CheckProgress):
    approval: ApprovalStatus | None = None
    """Who has approved or rejected."""
    stands_until: MicroTime | None = None
    """Somebody rejected the change. Until then it is not tried again, unless an admin asks for that."""
    inherited_from: str | None = None
    """The earlier run for the same change whose outcome this is."""
    clusters: list[ClusterStatus] = Field(default_factory=list)
    """How it went in each of its other clusters. The set is fixed when the run starts."""

    @property
    def active_anywhere(self) -> bool:
        return self.active or any(entry.reached and not entry.result.final for entry in self.clusters)

    @property
    def cleaned_up(self) -> bool:
        return super().cleaned_up and all(entry.cleaned_up for entry in self.clusters)


class GateRunStatus(Frozen):
    result: Result = Result.PENDING
    """Passed, Failed, Error and Cancelled are final."""
    message: str = ""
    """What the run waits on, or why it ended as it did."""
    started_at: MicroTime | None = None
    """When the first check began."""
    finished_at: MicroTime | None = None
    """When the result became final."""
    target_generation: int | None = None
    """After a deploy: the generation of the target that was judged."""
    expired: bool = False
    """The pass ran out before any request used it."""
    outdated_by: str | None = None
    """The resourceVersion at which the stored target was seen to have changed. Its checks' passes are void then."""
    checks: list[CheckStatus] = Field(default_factory=list)
    """Each check, in the order of `spec.checks`."""
    conditions: list[Condition] = Field(default_factory=list)
    """`Finished` is true once the result is final, and `Passed` says how it went."""
    unsent: list[UnsentEvent] | None = None
    """What has happened to it that the record, or a receiver in its policy's `notify`, has not been sent yet."""

    @property
    def current_check(self) -> CheckStatus | None:
        """The one that the run is at, or was ended by."""
        return next((check for check in self.checks if check.result is not Result.PASSED), None)

    @property
    def stands_until(self) -> datetime | None:
        """Set if it failed because somebody said no."""
        return next(filter(None, (check.stands_until for check in self.checks)), None)

    @property
    def active(self) -> bool:
        return any(check.active for check in self.checks)

    @property
    def cleaned_up(self) -> bool:
        return all(check.cleaned_up for check in self.checks)


RunSubject = tuple[PolicyRef, str, str, str, str]
"""A policy with one object, or with one release: what successive runs are about."""


def subject_of(policy: PolicyRef, target: Target, release: ReleaseRef | None) -> RunSubject:
    group, kind, name = ("", "", release.name) if release else (target.group, target.kind, target.name)
    return policy, target.namespace, group, kind, name


class GateRun(Model):
    """The record of checks that take time, for one policy, phase and target. Holdfast creates and prunes these."""

    api_version: Literal["holdfast.dev/v1alpha1"] = "holdfast.dev/v1alpha1"
    kind: Literal["GateRun"] = "GateRun"
    metadata: Metadata
    spec: GateRunSpec
    """What was asked for. The webhook writes this."""
    status: GateRunStatus = Field(default_factory=GateRunStatus)
    """How it went. Only the leading controller writes this."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def policy(self) -> PolicyRef:
        return PolicyRef.parse(self.spec.policy)

    @property
    def subject(self) -> RunSubject:
        return subject_of(self.policy, self.spec.target, self.spec.release)

    @property
    def is_void(self) -> bool:
        """Whether its passes no longer count, however recent they are."""
        return bool(self.spec.revoked or self.spec.superseded_at or self.spec.voided_at or self.status.outdated_by)

    @property
    def check_statuses(self) -> list[CheckStatus]:
        """Each check's status, or a Pending one if the controller has written none yet."""
        return self.status.checks or [CheckStatus(name=check.name) for check in self.spec.checks]

    @classmethod
    def without_input(cls, obj: Json) -> Self:
        """For keeping many: `spec.input` is most of a run's size."""
        return cls.model_validate(obj | {"spec": obj["spec"] | {"input": {}}})

    def to_manifest(self) -> Json:
        return {field: value for field, value in self.to_json().items() if field != "status"}
