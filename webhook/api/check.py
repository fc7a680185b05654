"""A check: Sveltos' ValidateHealth, extended. Rules that span fields are in `webhook.checks.shape`."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, StrictBool

from webhook.api.approval import Approval
from webhook.api.base import AnyValue, Authored, Duration, SecretRef
from webhook.api.clusters import Cluster, ClusterSelector
from webhook.api.http import HttpCheck
from webhook.api.resource import ResourceCheck
from webhook.api.window import Window
from webhook.meta.objects import Json


class LabelFilter(Authored):
    key: str = Field(min_length=1)
    """The label's key."""
    operation: Literal["Equal", "Different", "Has", "DoesNotHave"]
    """`Different` also selects objects without the label."""
    value: str = ""
    """The value, for `Equal` and `Different`."""


class Rule(Authored):
    rule: str = Field(min_length=1)
    """A CEL expression that must be true."""
    message: str | None = None
    """What to say when it is false. By default, the rule and the values that it read."""


class NamedRule(Authored):
    name: str
    """The rule's name, for messages."""
    rule: str = Field(min_length=1)
    """A CEL expression."""


class MetricSource(Authored):
    url: str = Field(min_length=1)
    """The base URL of Prometheus, or of anything that serves its query API."""
    path: str = "/api/v1/query"
    """The path of the instant query API."""
    secret_ref: SecretRef | None = None
    """A Secret with `token` (bearer auth), or `username` and `password` (basic auth)."""
    headers: dict[str, str] = Field(default_factory=dict)
    """More request headers, such as `X-Scope-OrgID`."""
    ca_bundle: str | None = None
    """The CA certificates to trust instead of the system's: PEM, or PEM in base64."""


class MetricQuery(Authored):
    name: str = Field(min_length=1)
    """The value's key in `metrics`."""
    query: str = Field(min_length=1)
    """PromQL that gives a scalar or one series."""
    default: float | None = Field(default=None, allow_inf_nan=False, strict=True)
    """Stands in for no data and for NaN, which are otherwise errors."""


class JobRef(Authored):
    kind: Literal["ConfigMap", "Secret", "CronJob"]
    """A ConfigMap or Secret whose only key holds a Job, or a CronJob."""
    namespace: str = Field(min_length=1)
    """Where that object is in this cluster: a literal, or the target's own. This is not where the Job runs."""
    name: str = Field(min_length=1)
    """That object's name. It may be a template."""


class FromTarget(Authored):
    container: str | None = None
    """The container's name. It may be left out if there is only one."""
    command: list[str] | None = None
    """Replaces the container's `command`, and drops its `args`."""
    args: list[str] | None = None
    """Replaces the container's `args`."""
    init_containers: list[str] = Field(default_factory=list, max_length=64)
    """The init containers to keep, or `["*"]` for all. Native sidecars are always kept."""


class JobCheck(Authored):
    pod: Json | None = None
    """A PodSpec to run once."""
    job: Json | None = None
    """A JobSpec."""
    job_ref: JobRef | None = None
    """A Job that is kept elsewhere. Its own name and namespace are ignored."""
    from_target: FromTarget | None = None
    """A container of the target's own Pod template, with its env, volumes, annotations and native sidecars."""
    timeout: Duration = timedelta(minutes=5)
    """How long the Job may take, from the moment it leaves the queue."""
    retry_every: Duration | None = None
    """After a failure, wait this long and run the Job again, until `timeout`."""
    namespace: str | None = None
    """Where the Job runs: a literal, or the target's own. By default the target's, or `holdfast-jobs` if it has none
    or that is terminating. In another cluster, by default a namespace named as the target's."""
    service_account_name: str | None = None
    """The ServiceAccount of the Job's Pods."""
    labels: dict[str, str] = Field(default_factory=dict, max_length=64)
    """More labels for the Job."""
    annotations: dict[str, str] = Field(default_factory=dict, max_length=64)
    """More annotations for the Job."""
    pod_labels: dict[str, str] = Field(default_factory=dict, max_length=64)
    """More labels for the Job's Pods."""
    pod_annotations: dict[str, str] = Field(default_factory=dict, max_length=64)
    """More annotations for the Job's Pods."""
    keep_failed_for: Duration = timedelta(0)
    """How long a failed Job and its Pods are kept."""
    show_logs: StrictBool | None = None
    """Put the end of a failed Job's log in messages. By default, only if it ran in the target's namespace, in this
    cluster."""


class Use(Authored):
    template: str = Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)
    """The GateTemplate's name."""
    with_: dict[str, AnyValue] = Field(default_factory=dict, alias="with", max_length=32)
    """A value for each of its parameters. Strings may hold `$[[ ]]`."""


class Check(Authored):
    name: str = Field(min_length=1, max_length=253)
    """Unique in its list."""
    feature_id: str | None = Field(default=None, alias="featureID")
    """Ignored, so that a Sveltos check can be pasted in."""
    when: str | None = None
    """CEL. If it is false, the check is skipped."""
    use: Use | None = None
    """Take the check from a GateTemplate. Only `name`, `when`, `cascade` and `timeout` may be written beside it."""
    group: str = ""
    """The API group of the objects to judge. Empty for the core group."""
    version: str = ""
    """The version to read them in. By default, the cluster's preferred one."""
    kind: str = ""
    """The kind of the objects to judge. Without it, the target is judged."""
    namespace: str = ""
    """Their namespace. By default, all."""
    label_filters: list[LabelFilter] = Field(default_factory=list, max_length=32)
    """Filters on their labels. All must hold."""
    resource_name: str = ""
    """The name of the one object to judge."""
    clusters: list[Cluster] = Field(default_factory=list, max_length=16)
    """Select the objects, run the Job or create the resource in these clusters instead of this one. Each must pass."""
    cluster_selector: ClusterSelector | None = None
    """The same for each cluster that this selects. If there is none, the check fails."""
    max_parallel: int = Field(default=5, ge=1, le=500, strict=True)
    """In how many clusters at once its Job runs, or its resource is waited for."""
    script: str | None = None
    """Lua. `evaluate()`, or the script itself, returns `message` and one of `healthy`, `health` or an Argo CD
    `status`, of which only Healthy passes."""
    require: list[Rule] = Field(default_factory=list, max_length=64)
    """CEL rules that must all hold."""
    evaluate_cel: list[NamedRule] = Field(default_factory=list, alias="evaluateCEL", max_length=64)
    """CEL rules in Sveltos' form, where one true rule is enough."""
    require_healthy: StrictBool = False
    """The object must be Healthy by its kind's health rule."""
    status_optional: StrictBool = False
    """The judged kind may never get a status, so a health script's Healthy is believed without one."""
    wait_for_healthy: StrictBool = True
    """`false` lets a check in `validateHealths` run, and pass, while its target is not Healthy."""
    metric_source: MetricSource | None = None
    """Where `metricQueries` are sent."""
    metric_queries: list[MetricQuery] = Field(default_factory=list, max_length=16)
    """Instant queries, whose values scripts and rules see in `metrics`."""
    http_check: HttpCheck | None = None
    """Call an endpoint for each request. Scripts and rules see `response`; without any, a 2xx status passes."""
    window: Window | None = None
    """Pass only at certain times. Before a deploy or a delete only."""
    job_check: JobCheck | None = None
    """Run a Job: Complete passes, and anything else does not. Excludes every field that selects or judges."""
    resource_check: ResourceCheck | None = None
    """Create an object, such as a VolumeSnapshot, and wait for it. Excludes every field that selects or judges."""
    approval: Approval | None = None
    """Wait for people to approve this very change. Excludes every field that selects or judges."""
    expect: Literal["All", "Any", "None"] = "All"
    """How many of the objects must pass. `None` with no rule means that none may exist."""
    when_empty: Literal["Pass", "Fail"] | None = None
    """The outcome when nothing is selected. By default Pass with `expect: None`, or with `expect: All` for a
    delete, and otherwise Fail. A kind that the cluster does not serve is an error unless `Pass` is written out."""
    timeout: Duration | None = None
    """Keep judging as things change, until the check passes or this runs out. By default none before a deploy or
    delete, and 5m after. With `stableFor`, that and 5m more."""
    stable_for: Duration | None = None
    """Pass only after passing at every look for this long. A failure, or a time in which nobody looked, starts the
    count again."""
    on_error: Literal["Fail", "Pass"] = "Fail"
    """The outcome when Prometheus, an endpoint or another cluster cannot be reached. It covers no other error."""
    cached: StrictBool = False
    """A pre-deploy check may pass on a watched copy of its objects, which is at most 8 seconds old. Any other outcome
    is confirmed by a live read."""
    cascade: StrictBool = True
    """`false` skips this delete check when the whole Namespace or CustomResourceDefinition is going."""

    @property
    def has_clusters(self) -> bool:
        return bool(self.clusters or self.cluster_selector)
