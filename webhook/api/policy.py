"""GatePolicy and Gate: which objects are gated, and on what."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from webhook.api.base import DNS_LABEL, Authored, Condition, Duration, Metadata, Model, Time
from webhook.api.check import Check
from webhook.api.notify import Notify
from webhook.api.run import Phase, Target
from webhook.meta.labels import Operator, Requirement, Selector, equal

Checks = Annotated[list[Check], Field(default_factory=list, max_length=64)]

Action = Literal["Deny", "Warn", "Audit"]

MAX_RECENT_FAILURES = 10

CHECK_LISTS = {
    Phase.PRE_DEPLOY: "preDeployChecks",
    Phase.POST_DEPLOY: "validateHealths",
    Phase.PRE_DELETE: "preDeleteChecks",
    Phase.POST_DELETE: "postDeleteChecks",
}


class SelectorRequirement(Authored):
    key: str
    """The label's key."""
    operator: Operator
    """How the label relates to `values`."""
    values: list[str] = Field(default_factory=list)
    """The values, for `In` and `NotIn`."""


class LabelSelector(Authored):
    match_labels: dict[str, str] = Field(default_factory=dict)
    """Labels that must all be present with these values."""
    match_expressions: list[SelectorRequirement] = Field(default_factory=list)
    """Requirements that must all hold."""

    def to_selector(self) -> Selector:
        return (
            *(equal(key, value) for key, value in sorted(self.match_labels.items())),
            *(Requirement(term.key, term.operator, tuple(term.values)) for term in self.match_expressions),
        )


class MatchResource(Authored):
    group: str = ""
    """The API group. Empty for the core group."""
    kind: str = Field(min_length=1)
    """The kind, in every served version."""
    version: str | None = None
    """The version in which rules see the object, whichever the client sent. By default the most preferred one."""
    resource: str | None = Field(default=None, pattern=DNS_LABEL)
    """The plural. With it, the gate is registered before the kind's CustomResourceDefinition exists."""


class GateMatch(Authored):
    resources: list[MatchResource] = Field(min_length=1, max_length=32)
    """The kinds to gate."""
    names: list[str] = Field(default_factory=list, max_length=256)
    """Only objects with these whole names, at most 256. Select by label where `generateName` is used."""
    object_selector: LabelSelector | None = None
    """Only objects with these labels."""
    sticky: StrictBool | None = None
    """Deny an update that takes an object out of the match. By default, true if there are `preDeleteChecks`."""


class PolicyMatch(GateMatch):
    namespaces: list[Annotated[str, Field(pattern=DNS_LABEL)]] = Field(default_factory=list, max_length=256)
    """Only objects in these namespaces. `kube-system` is gated only if it is named. A Namespace counts as being in
    itself; other cluster-scoped objects are not narrowed."""
    namespace_selector: LabelSelector | None = None
    """Only objects in namespaces with these labels."""


class Variable(Authored):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=63)
    """Its name after `variables.`."""
    expression: str = Field(min_length=1)
    """CEL. It may read the variables before it, and is evaluated only if something reads it."""


class Release(Authored):
    name: str = Field(min_length=1)
    """A template. Matched objects in one namespace for which it is the same are the release's members."""
    version: str | None = Field(default=None, min_length=1)
    """A template for the version that a deploy moves the release to. Required with `preDeployChecks`."""


class Override(Authored):
    namespaces: list[Annotated[str, Field(pattern=DNS_LABEL)]] = Field(default_factory=list, max_length=256)
    """Only in these namespaces. A Namespace counts as being in itself; other cluster-scoped objects are in none."""
    namespace_selector: LabelSelector | None = None
    """Only in namespaces with these labels."""
    action: Action
    """What a failure does there, in place of the policy's `action`."""


class WaiverLimits(Authored):
    allowed: StrictBool = True
    """Whether a waiver lifts this policy. That goes for a waiver of `*` too."""
    max_duration: Duration | None = None
    """How long after its creation a waiver stops lifting this policy, whatever its `expiresAt`."""


class GateSpec(Authored):
    match: GateMatch
    """The objects to gate, in the Gate's own namespace. Every field that is given must hold."""
    pre_deploy_checks: Checks
    """Must pass before an object is created, or updated to a new revision."""
    validate_healths: Checks
    """Run after each deploy, and recorded in a GateRun."""
    pre_delete_checks: Checks
    """Must pass before an object or its Namespace is deleted."""
    post_delete_checks: Checks
    """Run once a deleted object is really gone, and recorded in a GateRun."""
    action: Action = "Deny"
    """What a failure does. `Warn` admits with a warning and `Audit` silently. Both leave an Event, never hold a
    request, and skip Jobs before a deploy or delete."""
    on_dry_run: Literal["Deny", "Warn"] = "Deny"
    """`Warn` turns the denial of a dry run into a warning."""
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    """What the API server does when it cannot reach the webhook. It covers nothing else."""
    ignore_fields: list[str] = Field(default_factory=list, max_length=64)
    """JSON Pointers to take out of the revision, such as `/spec/replicas`."""
    include_fields: list[str] = Field(default_factory=list, max_length=32)
    """JSON Pointers under `/metadata` to add to the revision, such as `/metadata/labels/tier`."""
    max_wait: Duration = timedelta(minutes=5, seconds=30)
    """How long one command is kept waiting. The run carries on after that. `0s` never waits."""
    valid_for: Duration | None = None
    """How long a Job's unused pass keeps. By default 2h for a deploy and 20m for a delete."""
    allow_rollback: StrictBool = False
    """A deploy back to a revision that this object recently had, and that was Healthy, skips the checks."""
    record: dict[str, str] = Field(default_factory=dict, max_length=32)
    """Values to fill in and copy to each run's `spec.record`, such as the image."""
    check_existing: StrictBool = False
    """Also run `validateHealths` on objects that have not changed since the policy was made."""

    variables: list[Variable] = Field(default_factory=list, max_length=64)
    """Named CEL expressions, which rules, templates and scripts read as `variables.NAME`."""
    release: Release | None = None
    """Run each Job once for a group of objects, instead of once for each."""
    deletion_protection: StrictBool = True
    """Deny deleting this policy while an object that its `preDeleteChecks` guard still exists."""
    notify: list[Notify] = Field(default_factory=list, max_length=8)
    """Receivers for this policy's denials, waivers in use, failed runs and other events."""

    def checks(self, phase: Phase) -> list[Check]:
        return {
            Phase.PRE_DEPLOY: self.pre_deploy_checks,
            Phase.POST_DEPLOY: self.validate_healths,
            Phase.PRE_DELETE: self.pre_delete_checks,
            Phase.POST_DELETE: self.post_delete_checks,
        }[phase]


class GatePolicySpec(GateSpec):
    match: PolicyMatch
    """The objects to gate. Every field that is given must hold."""
    pre_delete_checks: Checks
    """Must pass before an object, its Namespace or its CustomResourceDefinition is deleted."""
    deletion_protection: StrictBool = False
    """Deny deleting this policy while an object that its `preDeleteChecks` guard still exists."""
    overrides: list[Override] = Field(default_factory=list, max_length=32)
    """Another `action` for some namespaces. The first that matches counts."""
    waivers: WaiverLimits | None = None
    """Limits on the waivers that lift this policy. By default any waiver does, until it expires."""


class ClusterRef(Model):
    name: str
    """The cluster's name, as a check lists or selects it, or `in-cluster`."""


class FailedCluster(Model):
    cluster_ref: ClusterRef
    """The cluster."""
    failure_message: str
    """What keeps checks from running there."""
    last_failure_time: Time
    """When this message was first seen."""


class Failure(Model):
    time: Time
    """When it last happened."""
    phase: Phase
    """The list that the check is in."""
    target: Target
    """The object that was being deployed or deleted."""
    check: str = ""
    """The check's name. Empty if the policy itself refused."""
    message: str
    """Why it failed."""
    run: str | None = None
    """The GateRun, if the check took time."""
    effect: str | None = None
    """What it did to the request: `Denied`, `Warned`, `Audited` or `NotRecorded`. Left out for a run."""


class GatePolicyStatus(Model):
    observed_generation: int | None = None
    """The generation that this status describes."""
    conditions: list[Condition] = Field(default_factory=list)
    """`Ready` is true only while the API server calls the webhook for this generation, and the webhook answers."""
    failed_clusters: list[FailedCluster] = Field(default_factory=list)
    """What keeps checks from running, by cluster. An entry goes when its cluster recovers."""
    matching_clusters: list[ClusterRef] = Field(default_factory=list)
    """The clusters that the checks' selectors choose now. A selector with templates adds none."""
    recent_failures: list[Failure] = Field(default_factory=list)
    """The last ten checks that ran and did not pass, newest first."""


class GatePolicy(Authored):
    """Gates deploys and deletes of the objects that it matches. Writing one is as powerful as cluster-admin."""

    api_version: Literal["holdfast.dev/v1alpha1"]
    kind: Literal["GatePolicy"]
    metadata: Metadata
    spec: GatePolicySpec
    """What is gated, and on what."""
    status: GatePolicyStatus = Field(default_factory=GatePolicyStatus)
    """Whether the gate is in force, and what has gone wrong."""


class Gate(Authored):
    """Gates deploys and deletes in its own namespace, with the rights of the ServiceAccount `holdfast-gate` there."""

    api_version: Literal["holdfast.dev/v1alpha1"]
    kind: Literal["Gate"]
    metadata: Metadata
    spec: GateSpec
    """What is gated, and on what."""
    status: GatePolicyStatus = Field(default_factory=GatePolicyStatus)
    """Whether the gate is in force, and what has gone wrong."""
