"""What a Gate may not say, although a GatePolicy may.

This tells an author early. What a template fills in is confined when it is read or created, and what a Gate may do in
its own namespace is for the API server to decide.
"""

from webhook.api.check import Check, JobCheck, MetricSource
from webhook.api.http import HttpCheck
from webhook.api.notify import Notify
from webhook.checks.location import Location
from webhook.kube.resources import APPROVALS, POLICIES, RUNS, TEMPLATES, WAIVERS
from webhook.languages.cel import has_template, origin_of
from webhook.meta.objects import CRD, NAMESPACE, GroupKind, dig
from webhook.policy.teams import Teams

_OWN_CLUSTER_KINDS = {resource.group_kind for resource in (APPROVALS, POLICIES, RUNS, TEMPLATES, WAIVERS)}


def why_not_for_a_gate(kind: GroupKind) -> str | None:
    """Whether any other kind is namespaced, only the cluster can tell."""
    if kind in (NAMESPACE, CRD):
        return "a Gate matches only namespaced kinds. Its delete checks also run when its Namespace is deleted"
    if kind[0] == "rbac.authorization.k8s.io" or kind in (("", "ResourceQuota"), ("", "LimitRange")):
        return "a Gate never matches RBAC, quotas or LimitRanges, because admins govern the namespace with them"
    if kind == ("coordination.k8s.io", "Lease"):
        return "a Gate never matches Leases, because leader election depends on them"
    return None


def confine(check: Check, namespace: str, teams: Teams | None, location: Location) -> None:
    """`check` is as it was compiled, with its GateTemplate resolved."""
    for field, written in (("clusters", check.clusters), ("clusterSelector", check.cluster_selector)):
        if written:
            location.at(field).report("a Gate cannot read other clusters; ask an admin for a GatePolicy")
    if (check.group, check.kind) in _OWN_CLUSTER_KINDS:
        location.at("kind").report(
            f"a Gate cannot select {check.kind}, which is cluster-scoped; ask an admin for a GatePolicy"
        )
    if check.cached:
        location.at("cached").warn("has no effect in a Gate, which always reads live, as its own account")
    _stays_in(namespace, check.namespace, location.at("namespace"))
    if check.metric_source:
        _confine_server(check.metric_source, namespace, teams, location.at("metricSource"))
    if check.http_check:
        _confine_server(check.http_check, namespace, teams, location.at("httpCheck"))
    if check.job_check:
        _confine_job(check.job_check, namespace, location.at("jobCheck"))
    if check.resource_check and isinstance(written := dig(check.resource_check.manifest, "metadata", "namespace"), str):
        _stays_in(namespace, written, location.at("resourceCheck", "manifest", "metadata", "namespace"))


def confine_notify(entry: Notify, namespace: str, teams: Teams | None, location: Location) -> None:
    if entry.url:
        _confine_host(entry.url, teams, location)
    if entry.secret_ref:
        _stays_in(namespace, entry.secret_ref.namespace, location.at("secretRef", "namespace"))


def _confine_host(url: str, teams: Teams | None, location: Location) -> None:
    if teams and not teams.allows(url):
        allowed = ", ".join(sorted(teams.allowed_hosts)) or "none"
        location.at("url").report(
            f"a Gate may call only the hosts that an admin has allowed ({allowed}). "
            "Ask an admin to add this one to the chart's teams.allowedHosts, or to --allow-host"
        )


def _confine_server(source: MetricSource | HttpCheck, namespace: str, teams: Teams | None, location: Location) -> None:
    _confine_host(origin_of(source.url), teams, location)
    for name in source.headers:
        if name.lower() == "host":
            location.at("headers", name).report("a Gate cannot set this header, which could choose another server")
    if source.secret_ref:
        _stays_in(namespace, source.secret_ref.namespace, location.at("secretRef", "namespace"))


def _confine_job(job: JobCheck, namespace: str, location: Location) -> None:
    _stays_in(namespace, job.namespace, location.at("namespace"))
    if job.job_ref:
        _stays_in(namespace, job.job_ref.namespace, location.at("jobRef", "namespace"))


def _stays_in(namespace: str, written: str | None, location: Location) -> None:
    if written and written != namespace and not has_template(written):
        location.report(f"must be {namespace}: a Gate stays in its own namespace")
