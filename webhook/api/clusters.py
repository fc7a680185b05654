"""How a check names other clusters, and what a run records of where each one's credentials are."""

from typing import Literal

from pydantic import Field

from webhook.api.base import Authored, Frozen
from webhook.meta.labels import Operator

Source = Literal["Secret", "ClusterAPI", "Sveltos"]


class SecretKeyRef(Authored):
    namespace: str = Field(min_length=1)
    """The Secret's namespace: a literal, or the target's own."""
    name: str = Field(min_length=1)
    """The Secret's name. It may be a template."""
    key: str | None = None
    """The key that holds the kubeconfig. By default the only key, else `kubeconfig`, else `value`."""


class Cluster(Authored):
    name: str = Field(min_length=1, max_length=253)
    """What messages, `cluster.name` and `status.failedClusters` call this cluster. It may be a template."""
    secret_ref: SecretKeyRef
    """A Secret with a kubeconfig, or one of Argo CD's cluster Secrets. One with `exec`, an auth provider or file
    paths is refused."""


class ClusterRequirement(Authored):
    key: str
    """The label's key."""
    operator: Operator
    """How the label relates to `values`."""
    values: list[str] = Field(default_factory=list, max_length=256)
    """The values, for `In` and `NotIn`. They may be templates."""


class ClusterSelector(Authored):
    source: Source = "Secret"
    """What stands for a cluster: a Secret with its credentials, a Cluster API Cluster, or a SveltosCluster."""
    namespace: str = Field(min_length=1)
    """Where those objects are: a literal, or the target's own."""
    name: str = ""
    """Only the object of this name. It may be a template."""
    match_labels: dict[str, str] = Field(default_factory=dict, max_length=32)
    """Labels that must all be present with these values, which may be templates."""
    match_expressions: list[ClusterRequirement] = Field(default_factory=list, max_length=32)
    """Requirements that must all hold."""


class ClusterAccess(Frozen):
    source: Source = "Secret"
    """What stands for the cluster. A SveltosCluster is asked for its Secret and key for as long as it exists."""
    namespace: str
    """The namespace of the Secret with the cluster's credentials."""
    secret: str
    """That Secret's name."""
    key: str = ""
    """The key that holds the kubeconfig, if one was named."""
