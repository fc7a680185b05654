"""Teams on the installed chart, as users who have only a built-in role in one namespace."""

import json
from contextlib import closing

import pytest

from hack.clients import postgres
from hack.cluster import NODE_IP
from hack.faults.installation import HOME
from tests.clients.shop import CHART, COUNT, PASSWORD, Shop, Vault
from tests.cluster.support import teams as support
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, manifest, pod_spec, team_gate
from tests.cluster.support.outcomes import denial
from tests.cluster.support.teams import Team, rule
from tests.cluster.support.waiting import eventually
from tests.installed.test_access import can
from webhook.api import names
from webhook.controller.policies.gate_entries import SHARED_LABEL
from webhook.kube.resources import RESULTS, WEBHOOK_CONFIGURATIONS

# Not in conftest.py, because they need this module's `teams`.
team, new_team = support.team, support.new_team

ROLES = ("view", "edit", "admin")


@pytest.fixture
def teams(installed):
    installed.install(installed.values | {"teams": {"enabled": True, "allowedHosts": [NODE_IP]}})
    return installed


def test_the_built_in_roles_and_holdfasts_accounts_get_what_teams_need_and_no_more(team, kubectl):
    here = f"-n {team.namespace}"
    allowed = {
        f"list gates {here}": ROLES,
        f"watch gateresults {here}": ROLES,
        "list gatetemplates -A": ROLES,
        f"patch gateresults {here}": ("edit", "admin"),
        f"create gates {here}": ("admin",),
        f"patch gates --subresource=status {here}": (),
        f"patch gateresults --subresource=status {here}": (),
        "list gates -n default": (),
        "list gateruns -A": (),
        "create gatewaivers -A": (),
        "create gatetemplates -A": (),
    }
    users = {role: team.user(role) for role in ROLES if team.kubeconfig(role)}

    assert {ask: tuple(role for role in ROLES if can(kubectl, users[role], ask)) for ask in allowed} == allowed
    assert can(kubectl, team.account, f"get pods --subresource=log {here}")
    assert not can(kubectl, team.account, f"get secrets {here}")
    for program in (names.WEBHOOK, names.CONTROLLER):
        holdfast = f"system:serviceaccount:{HOME}:{program}"
        others = (f"serviceaccounts/default {here}", "users/admin -A", "groups/system:masters -A")
        assert can(kubectl, holdfast, f"impersonate serviceaccounts/{names.GATE_ACCOUNT} {here}")
        assert not any(can(kubectl, holdfast, f"impersonate {other}") for other in others)


def test_all_that_a_gate_reads_runs_and_calls_is_refused_with_the_rule_until_its_account_has_the_right(
    new_team, start_prometheus
):
    shop = new_team(onboard=False)
    admin, namespace = shop.admin, shop.namespace
    template = {"spec": pod_spec("echo the Job ran; exit 3") | {"restartPolicy": "Never"}}
    job = json.dumps(manifest("batch/v1", "Job", None, "kept", spec={"template": template}))
    admin.apply(manifest("v1", "Secret", namespace, "kept", stringData={"job": job}))
    admin.apply(manifest("v1", "Secret", namespace, "token", stringData={"token": "not-a-secret"}))
    source = {"url": start_prometheus(host=NODE_IP).url, "secretRef": {"namespace": namespace, "name": "token"}}
    checks = {
        "select": NEVER | {"kind": "ServiceAccount"},
        "query": NEVER | {"metricSource": source, "metricQueries": [{"name": "up", "query": "vector(1)"}]},
        "run": {"jobCheck": {"jobRef": {"kind": "Secret", "namespace": namespace, "name": "kept"}}},
    }
    shop.grant(rule("configmaps", "get", "list", "watch"))
    for name, check in checks.items():
        shop.gate(CONFIG_MAP, name=name, match={"names": [name]}, preDeployChecks=[check | {"name": name}])

    def deploy(name, attempt="first"):
        return shop.edit.apply(config_map(namespace, name, attempt=attempt), check=False).stderr

    def is_told_to_grant(name, resource):
        wanted = f'resources: ["{resource}"]'
        eventually(lambda: wanted in str(shop.status(name).get("failedClusters")))
        return wanted in deploy(name, f"without-{resource}")

    def grant_secret(name):
        shop.grant(rule("secrets", "get") | {"resourceNames": [name]})

    assert is_told_to_grant("select", "serviceaccounts")
    assert is_told_to_grant("query", "secrets")
    grant_secret("token")
    assert "the gate is shut" in deploy("query")
    assert is_told_to_grant("run", "jobs")

    admin("create", "serviceaccount", names.GATE_ACCOUNT)
    binding = f"--clusterrole={names.GATE_ACCOUNT}", f"--serviceaccount={namespace}:{names.GATE_ACCOUNT}"
    admin("create", "rolebinding", names.GATE_ACCOUNT, *binding)
    shop.wait_until_allowed(shop.account, rule("jobs.batch", "create"))

    assert "the gate is shut" in deploy("select")
    assert is_told_to_grant("run", "secrets")
    grant_secret("kept")
    assert "exited 3: the Job ran" in deploy("run")
    eventually(lambda: "the Job ran" in shop.view("get", str(RESULTS), "-o", "yaml").stdout)
    elsewhere = checks["query"] | {"metricSource": {"url": source["url"].replace(NODE_IP, "127.0.0.1")}}
    refused = admin.apply(
        team_gate(namespace, "other", CONFIG_MAP, preDeployChecks=[elsewhere]), "--dry-run=server", check=False
    )
    assert "teams.allowedHosts" in denial(refused)


def test_the_uninstall_hooks_account_can_lift_a_gate_and_say_so(team, teams, cli):
    team.gate(CONFIG_MAP, preDeployChecks=[NEVER])

    try:
        lifted = cli("disable", f"--as=system:serviceaccount:{HOME}:{names.CONTROLLER}")
        assert f"{team.namespace}/gate" in lifted.stdout
        assert "not every policy's status" not in lifted.stderr
        eventually(lambda: not teams.api.list(WEBHOOK_CONFIGURATIONS, labels=SHARED_LABEL))
        team.wait_for("Disabled")
    finally:
        cli("enable")
    team.wait_for("Enforced")


def test_a_namespaces_admin_installs_and_uninstalls_a_chart_with_its_own_gates(
    teams, cluster, kubectl, helm, namespace
):
    cluster.load(postgres.archive())
    shop = Shop(cluster, kubectl, Vault(cluster, kubectl), namespace)
    with closing(Team(cluster, kubectl, namespace, onboard=False)) as owners:
        helm = helm.using("--kubeconfig", owners.kubeconfig("admin"), "--namespace", namespace)
        owners.admin("apply", "-f", CHART / "account.yaml")

        helm("install", "shop", CHART, f"--set=policyKind=Gate,database.password={PASSWORD},backup.host=nowhere")

        owners.view("wait", "gates/shop-backup", "gates/shop-migration", "--for=condition=Ready", "--timeout=120s")
        shop.add_orders(1234)
        shop.sql("create sequence migrations")
        members = shop.members()

        assert helm("uninstall", "shop", check=False).returncode == 1
        assert shop.members() == members
        assert owners.view.exists("gate", "shop-backup")

        helm("rollback", "shop", "1")
        owners.wait_for("Enforced", "shop-migration")
        values = "backup.host=vault.shop-backups", "app.version=2.0", f"app.schema={COUNT}"
        helm("upgrade", "shop", CHART, "--reuse-values", *(f"--set={value}" for value in values))
        owners.wait_for("Enforced", "shop-backup")

        assert (shop.versions(), shop.sql("select last_value, is_called from migrations")) == (["2.0"] * 3, "1|t")

        helm("uninstall", "shop")

        assert (shop.members(), owners.view.json("get", "gates")["items"]) == ({}, [])
        eventually(lambda: not teams.api.list(WEBHOOK_CONFIGURATIONS, labels=SHARED_LABEL))
    (dump,) = shop.dumps()
    assert shop.orders_in(dump) == 1234
