"""Who and what is never gated, known by identity and never by a label that anyone could set."""

from webhook.api import names
from webhook.kube.identity import account_username
from webhook.kube.resources import APPROVALS, GATES, POLICIES, RESULTS, RUNS, TEMPLATES, WAIVERS
from webhook.meta.objects import CRD

CONTROLLER_MANAGER = "system:kube-controller-manager"
NODE_PREFIX = "system:node:"
NAMESPACE_CONTROLLER = account_username("kube-system", "namespace-controller")

# By name, not by namespace: GitOps tools and add-ons are installed in kube-system too.
_CONTROLLER_ACCOUNTS = """
    attachdetach-controller bootstrap-signer certificate-controller clusterrole-aggregation-controller
    cronjob-controller daemon-set-controller deployment-controller device-taint-eviction-controller
    disruption-controller endpoint-controller endpointslice-controller endpointslicemirroring-controller
    ephemeral-volume-controller expand-controller generic-garbage-collector horizontal-pod-autoscaler job-controller
    legacy-service-account-token-cleaner namespace-controller node-controller persistent-volume-binder
    pod-garbage-collector pv-protection-controller pvc-protection-controller replicaset-controller
    replication-controller resource-claim-controller resourcequota-controller root-ca-cert-publisher route-controller
    selinux-warning-controller service-account-controller service-cidrs-controller service-controller
    statefulset-controller storage-version-migrator-controller token-cleaner ttl-after-finished-controller
    ttl-controller validatingadmissionpolicy-status-controller volumeattributesclass-protection-controller
"""
BUILT_IN_USERS = frozenset(
    {CONTROLLER_MANAGER, "system:kube-scheduler", "system:apiserver"}
    | {account_username("kube-system", account) for account in _CONTROLLER_ACCOUNTS.split()}
)

OWN_CLUSTER_OBJECTS = {
    CRD: tuple(map(str, (POLICIES, RUNS, WAIVERS, GATES, TEMPLATES, RESULTS, APPROVALS))),
    ("rbac.authorization.k8s.io", "ClusterRole"): names.CLUSTER_ROLES,
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"): names.CLUSTER_ROLES,
}


def is_built_in(username: str) -> bool:
    return username in BUILT_IN_USERS or username.startswith(NODE_PREFIX)


def own_users(system_namespace: str) -> tuple[str, ...]:
    return tuple(account_username(system_namespace, name) for name in (names.CONTROLLER, names.WEBHOOK))


def own_namespaces(system_namespace: str) -> tuple[str, ...]:
    return system_namespace, names.JOBS_NAMESPACE
