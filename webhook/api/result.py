"""GateResult: a run as the people in its target's namespace may see it.

Its fields are listed apart from a run's, so that nothing is published only because a run has gained it.
"""

from typing import Literal

from pydantic import Field

from webhook.api.approval import ApprovalStatus
from webhook.api.base import Condition, Frozen, Metadata, MicroTime, Model
from webhook.api.run import Phase, ReleaseRef, Result, Target

MAX_RESULT_BYTES = 128 * 1024
DELETE_RECORDED = "DeleteRecorded"
"""The reason of the webhook's Event that tells `holdfast wait` of a result to come, even with the controller down."""


class GateResultSpec(Frozen):
    run_uid: str = Field(alias="runUID")
    """The UID of the GateRun, which has the same name."""
    policy: str
    """A GatePolicy's name, or a Gate's `NAMESPACE/NAME`."""
    phase: Phase
    """The point in the target's life."""
    target: Target
    """The object that is deployed or deleted."""
    revision: str = ""
    """A digest of the target without its metadata and status. Empty for a Secret."""
    attempt: int
    """Which attempt this is, from 1."""
    requester: str = ""
    """The user whose request started the run. Empty after a deploy."""
    cascade: Target | None = None
    """The Namespace or CustomResourceDefinition whose deletion started the run."""
    release: ReleaseRef | None = None
    """The release that the run is for. `target` is then the member whose request started it."""


class CheckJob(Frozen):
    namespace: str
    """The Job's namespace."""
    name: str
    """The Job's name."""
    uid: str = ""
    """The Job's UID, once it exists."""


class _Progress(Frozen):
    """What is published of a check, whether in this cluster or in another."""

    name: str
    """The check's name."""
    result: Result = Result.PENDING
    """How far the check has got."""
    skipped: bool = False
    """It passed because its `when` was false."""
    message: str = ""
    """What it waits on, or why it ended as it did."""
    exit_code: int | None = None
    """The exit code of the container that decided the outcome."""
    log_tail: str | None = None
    """A failed Job's termination message, or the last lines of its log, if `showLogs` allows."""
    log: str | None = None
    """The start and the end of a failed Job's log, if `showLogs` allows."""


class ClusterResult(_Progress):
    name: str
    """The cluster's name."""
    result: Result = Result.PENDING
    """How far the check has got there."""
    skipped: bool = False
    """It passed because the check's `when` was false for this cluster."""


class CheckResult(_Progress):
    started_at: MicroTime | None = None
    """When its timeout began."""
    deadline: MicroTime | None = None
    """When its timeout runs out."""
    finished_at: MicroTime | None = None
    """When it ended."""
    job: CheckJob | None = None
    """Its latest Job."""
    approval: ApprovalStatus | None = None
    """Who has approved or rejected."""
    stands_until: MicroTime | None = None
    """Somebody rejected the change. Until then it is not tried again, unless an admin asks for that."""
    inherited_from: str | None = None
    """The earlier run for the same change whose outcome this is."""
    tries: int = 0
    """How many Jobs it has started."""
    clusters: list[ClusterResult] = Field(default_factory=list)
    """Its other clusters. If not all fit, those that passed are left out first."""


class LatestDeploy(Frozen):
    version: str
    """The API version in which the target was read."""
    fingerprint: str
    """Changes with every write to the target, though not always with one to its status."""
    current: bool
    """Whether this run answers for the target as it was then. If not, another is due."""
    policies: list[str]
    """Every policy that checks the target as it was then."""


class GateResultStatus(Frozen):
    result: Result = Result.PENDING
    """Passed, Failed, Error and Cancelled are final."""
    message: str = ""
    """What the run waits on, or why it ended as it did."""
    asked_at: MicroTime | None = None
    """When the run was asked for."""
    finished_at: MicroTime | None = None
    """When the result became final."""
    answered_at: MicroTime | None = None
    """When a failure first denied a request, or a pass last admitted one."""
    revoked: bool = False
    """A rerun has discarded the run."""
    superseded_at: MicroTime | None = None
    """When its requester sent something newer."""
    voided_at: MicroTime | None = None
    """When its passes stopped counting."""
    outdated_by: str | None = None
    """The resourceVersion at which the stored target was seen to have changed."""
    expired: bool = False
    """The pass ran out before any request used it."""
    checks: list[CheckResult] = Field(default_factory=list)
    """Each check, in order."""
    diff: str | None = None
    """If it asks for approval, and the `view` role reads the target's kind: what the request changes."""
    latest_deploy: LatestDeploy | None = None
    """On a policy's newest result after a deploy: the target as the controller last saw it, for `holdfast wait`."""
    conditions: list[Condition] = Field(default_factory=list)
    """`Finished` is true once the result is final, and `Passed` says how it went."""


class GateResult(Model):
    """A copy of a GateRun for the people in its target's namespace. Holdfast writes these, and decides by none."""

    api_version: Literal["holdfast.dev/v1alpha1"] = "holdfast.dev/v1alpha1"
    kind: Literal["GateResult"] = "GateResult"
    metadata: Metadata
    spec: GateResultSpec
    """What the run is for. It never changes."""
    status: GateResultStatus = Field(default_factory=GateResultStatus)
    """How it went. Only the leading controller writes this."""

    @property
    def name(self) -> str:
        return self.metadata.name
