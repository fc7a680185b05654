"""Names that Holdfast's parts, its chart and its users agree on."""

GROUP = "holdfast.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

SYSTEM_NAMESPACE = "holdfast-system"
JOBS_NAMESPACE = "holdfast-jobs"
WEBHOOK = "holdfast-webhook"  # the Service and its ServiceAccount
CONTROLLER = "holdfast-controller"  # the Lease and its ServiceAccount
GATE_ACCOUNT = "holdfast-gate"  # the ServiceAccount that a namespace's Gates act as, and the ClusterRole for it
VALIDATION = f"validation.{GROUP}"  # the webhook configuration that refuses a broken policy
TLS_SECRET = "holdfast-tls"
TOKEN_SECRET = "holdfast-token"
# Reasons why a policy is not Ready, on which commands act too.
DOES_NOT_COMPILE = "DoesNotCompile"
KIND_NOT_ALLOWED = "KindNotAllowed"
MISSING_PERMISSION = "MissingPermission"
TOO_MANY_GATES = "TooManyGates"
TEAMS_DISABLED = "TeamsDisabled"
TEAMS_ARE_OFF = "Gates are off in this cluster until an admin sets the chart's teams.enabled, or --teams"
CLUSTER_ROLES = (
    WEBHOOK,
    CONTROLLER,
    "holdfast-checks",
    "holdfast-checks-default",
    "holdfast-resource-checks",
    "holdfast-view",
    "holdfast-edit",
    "holdfast-waive",
    "holdfast-approve",
    "holdfast-aggregate-to-view",
    "holdfast-aggregate-to-edit",
    "holdfast-aggregate-to-admin",
    "holdfast-read-templates",
    GATE_ACCOUNT,
    "holdfast-gate-jobs",
)

POLICY_LABEL = f"{GROUP}/policy"
GATE_LABEL = f"{GROUP}/gate"
GATE_NAMESPACE_LABEL = f"{GROUP}/gate-namespace"
PHASE_LABEL = f"{GROUP}/phase"
TARGET_UID_LABEL = f"{GROUP}/target-uid"
REVISION_LABEL = f"{GROUP}/revision"
KEY_LABEL = f"{GROUP}/key"
RUN_LABEL = f"{GROUP}/run"
CANARY_LABEL = f"{GROUP}/canary"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
MANAGER = "holdfast"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
AGGREGATE_TO_CHECKS_LABEL = f"{GROUP}/aggregate-to-checks"
AGGREGATE_TO_RESOURCE_CHECKS_LABEL = f"{GROUP}/aggregate-to-resource-checks"

FAILURE_ANNOTATION = f"{GROUP}/failure"
POLICY_UID_ANNOTATION = f"{GROUP}/policy-uid"
RERUN_ANNOTATION = f"{GROUP}/rerun"
ROTATE_ANNOTATION = f"{GROUP}/rotate"
