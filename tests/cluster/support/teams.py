"""A team: a namespace that is set up for Gates, and people who have one built-in role there and nothing else."""

import secrets
from contextlib import ExitStack, closing, suppress

import pytest

from tests.cluster.support.clusters import new_namespace
from tests.cluster.support.manifests import manifest, team_gate
from tests.cluster.support.waiting import eventually
from tests.conditions import assert_sound
from webhook.api import names
from webhook.controller.policies.configuration import GATE_KEY_PREFIX
from webhook.controller.policies.gate_entries import SHARED_LABEL
from webhook.kube.config import connect
from webhook.kube.errors import ApiError
from webhook.kube.resources import ACCESS_REVIEWS, GATES, SERVICE_ACCOUNTS, WEBHOOK_CONFIGURATIONS, Resource

RBAC = "rbac.authorization.k8s.io"
ROLES = Resource(RBAC, "v1", "roles", "Role")
BINDINGS = Resource(RBAC, "v1", "rolebindings", "RoleBinding")
ACCOUNT = {"kind": "ServiceAccount", "name": names.GATE_ACCOUNT}


def rule(resource, *verbs):
    """From `secrets` or `deployments.apps`."""
    plural, _, group = resource.partition(".")
    return {"apiGroups": [group], "resources": [plural], "verbs": list(verbs)}


def delete_gates(api, namespace=""):
    """With their webhook configurations, so that it is done even if the controller is down."""
    for gate in api.list(GATES, namespace):
        where = gate["metadata"]["namespace"], gate["metadata"]["name"]
        with suppress(ApiError):  # it may be going with its Namespace
            api.patch(GATES, *where, {"spec": {"deletionProtection": False}})
        api.delete(GATES, *where)
    selector = GATE_KEY_PREFIX + namespace if namespace else SHARED_LABEL
    api.request("DELETE", WEBHOOK_CONFIGURATIONS.path(), query={"labelSelector": selector})


class Team:
    """`admin`, `edit` and `view` are kubectl, in the namespace, as a user who has that role there."""

    def __init__(self, cluster, kubectl, namespace, *, onboard=True):
        self.namespace = namespace
        self.account = f"system:serviceaccount:{namespace}:{names.GATE_ACCOUNT}"
        self.api = connect(str(cluster.kubeconfig))
        self._cluster = cluster
        self._kubectl = kubectl
        self._kubeconfigs = {}
        if onboard:
            self.api.create(SERVICE_ACCOUNTS, {"metadata": {"name": names.GATE_ACCOUNT, "namespace": namespace}})
            self._bind(ACCOUNT, "ClusterRole", names.GATE_ACCOUNT)
            self.wait_until_allowed(self.account, rule("jobs.batch", "create"))

    def close(self):
        delete_gates(self.api, self.namespace)
        self.api.close()

    admin = property(lambda self: self.kubectl("admin"))
    edit = property(lambda self: self.kubectl("edit"))
    view = property(lambda self: self.kubectl("view"))

    def kubectl(self, role):
        return self._kubectl.using("--kubeconfig", self.kubeconfig(role), "--namespace", self.namespace)

    def user(self, role):
        return f"{self.namespace}-{role}"

    def kubeconfig(self, role):
        """It names no namespace. For any other role than the built-in three, `grant` gives the user their rights."""
        if role not in self._kubeconfigs:
            self._kubeconfigs[role] = self._cluster.user_kubeconfig(self.user(role))
            if role in ("admin", "edit", "view"):
                self._bind({"kind": "User", "name": self.user(role)}, "ClusterRole", role)
                self.wait_until_allowed(self.user(role), rule(str(GATES), "create" if role == "admin" else "get"))
        return self._kubeconfigs[role]

    def grant(self, *rules, to=None):
        """To the account, or to the user of that role. Returns the name of the new Role and RoleBinding."""
        name = f"granted-{secrets.token_hex(3)}"
        self.api.create(ROLES, manifest(ROLES.api_version, "Role", self.namespace, name, rules=list(rules)))
        self._bind({"kind": "User", "name": self.user(to)} if to else ACCOUNT, "Role", name)
        self.wait_until_allowed(self.user(to) if to else self.account, rules[-1])
        return name

    def gate(self, *resources, name="gate", **spec):
        """Applies a Gate as the namespace's admin, waits until it is Ready, and returns `NAMESPACE/NAME`."""
        self.admin.apply(team_gate(self.namespace, name, *resources, **spec))
        self.wait_for("Enforced", name)
        return f"{self.namespace}/{name}"

    def status(self, name="gate"):
        gate = self.api.get(GATES, self.namespace, name)
        assert_sound(gate)
        return gate["status"]

    def wait_for(self, reason, name="gate"):
        """Until Ready has that reason, for the Gate as it is now. Returns the condition's message."""
        generation = self.api.get(GATES, self.namespace, name)["metadata"]["generation"]

        def message():
            status = self.status(name)
            assert status["observedGeneration"] >= generation
            assert status["conditions"][0]["reason"] == reason, status
            return status["conditions"][0]["message"]

        return eventually(message, timeout=90, interval=0.05)

    def wait_until_allowed(self, user, granted):
        access = {"group": granted["apiGroups"][0], "resource": granted["resources"][0], "verb": granted["verbs"][0]}
        access |= {"namespace": self.namespace, "name": granted.get("resourceNames", [""])[0]}
        review = {"spec": {"user": user, "resourceAttributes": access}}
        eventually(lambda: self.api.create(ACCESS_REVIEWS, review)["status"]["allowed"], interval=0.05)

    def _bind(self, subject, kind, name):
        spec = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [subject]}
        self.api.create(BINDINGS, manifest(BINDINGS.api_version, "RoleBinding", self.namespace, name, **spec))


@pytest.fixture
def team(teams, cluster, kubectl, namespace):
    """In the test's `namespace`. `teams` is the suite's Holdfast, with teams on."""
    with closing(Team(cluster, kubectl, namespace)) as made:
        yield made


@pytest.fixture
def new_team(teams, cluster, kubectl):
    """Makes a team in a new namespace. With `onboard=False` it has no account or binding yet."""
    with ExitStack() as stack:

        def make(*, onboard=True):
            namespace = stack.enter_context(new_namespace(cluster))
            return stack.enter_context(closing(Team(cluster, kubectl, namespace, onboard=onboard)))

        yield make
