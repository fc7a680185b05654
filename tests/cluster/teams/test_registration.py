"""When a Gate is in force, what its status says, and what it leaves behind."""

import signal

from hack.network import free_port
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, definition, manifest, team_gate
from tests.cluster.support.outcomes import denial
from tests.cluster.support.teams import rule
from tests.cluster.support.waiting import eventually
from webhook.api import names
from webhook.controller.policies.configuration import GATE_KEY_PREFIX
from webhook.kube.resources import GATES, WEBHOOK_CONFIGURATIONS
from webhook.policy.teams import MAX_GATES

SHUT = "the gate is shut"
UNPROTECT = ("--type=merge", "-p", '{"spec":{"deletionProtection":false}}')
# A namespace always has a ConfigMap of Kubernetes' own.
KEPT = {"names": ["kept"]}


def registered(team):
    label = GATE_KEY_PREFIX + team.namespace
    return sorted(each["metadata"]["labels"][label] for each in team.api.list(WEBHOOK_CONFIGURATIONS, labels=label))


def attempt(team):
    """What a deploy of a ConfigMap is told."""
    return team.admin.apply(config_map(team.namespace, "probe"), "--dry-run=server", check=False).stderr


def test_a_gate_is_in_force_once_its_account_may_get_the_kind_and_stays_shut_if_that_right_goes(new_team):
    team, neighbour = new_team(onboard=False), new_team()
    wanted = '{apiGroups: [""], resources: ["configmaps"], verbs: [get, list, watch]}'

    written = team.admin.apply(team_gate(team.namespace, "v1.gate", CONFIG_MAP, preDeployChecks=[NEVER]))

    assert wanted in written.stderr
    assert "It does not gate ConfigMap" in team.wait_for("MissingPermission", "v1.gate")
    assert wanted in eventually(lambda: team.status("v1.gate").get("failedClusters"))[0]["failureMessage"]
    assert attempt(team) == ""

    account = f"--serviceaccount={team.namespace}:{names.GATE_ACCOUNT}"
    team.admin("create", "rolebinding", "account", f"--clusterrole={names.GATE_ACCOUNT}", account)

    team.wait_for("Enforced", "v1.gate")
    assert SHUT in denial(team.admin.apply(config_map(team.namespace), check=False))
    assert attempt(neighbour) == ""
    (failure,) = eventually(lambda: team.status("v1.gate").get("recentFailures"))
    assert (failure["check"], failure["target"]["name"]) == ("never", "settings")
    assert not team.status("v1.gate").get("failedClusters")

    team.admin("delete", "rolebinding", "account")

    eventually(lambda: wanted in attempt(team))
    assert "Its gate on ConfigMap is shut" in team.wait_for("MissingPermission", "v1.gate")
    assert SHUT not in attempt(team)

    team.admin("delete", "gate", "v1.gate")

    eventually(lambda: registered(team) == [] and attempt(team) == "")


def test_a_gate_guards_its_objects_from_its_own_delete_and_its_namespaces_but_not_from_a_crds(team, kubectl):
    crd = definition(f"{team.namespace}.example")
    group, widgets = crd["spec"]["group"], crd["metadata"]["name"]
    team.grant(rule(widgets, "get", "list", "watch"))
    team.grant(rule(widgets, "update", "delete"), to="admin")
    early = {"group": group, "kind": "Widget", "resource": "widgets"}
    team.admin.apply(team_gate(team.namespace, "gate", early, preDeleteChecks=[NEVER]))
    kubectl.apply(crd)
    kubectl("wait", f"crd/{widgets}", "--for=condition=Established")
    widget = manifest(f"{group}/v1", "Widget", team.namespace, "kept")
    eventually(lambda: kubectl.apply(widget))

    eventually(lambda: SHUT in kubectl("delete", "-f-", "--dry-run=server", stdin=widget, check=False).stderr)
    assert SHUT in denial(kubectl("delete", "namespace", team.namespace, check=False))
    assert "still guards Widget" in denial(team.admin("delete", "gate", "gate", "--dry-run=server", check=False))

    kubectl("delete", "crd", widgets)
    kubectl.apply(crd | {"spec": crd["spec"] | {"scope": "Cluster"}})

    assert "cluster-scoped" in team.wait_for("KindNotAllowed")
    kubectl("delete", "crd", widgets)


def test_the_api_server_sends_a_gate_only_what_its_object_selector_selects(team, teams, kubectl):
    terms = [
        {"key": "tier", "operator": "In", "values": ["db", "cache"]},
        {"key": "stage", "operator": "NotIn", "values": ["dev"]},
        {"key": "example.com/owner", "operator": "Exists"},
        {"key": "scratch", "operator": "DoesNotExist"},
    ]
    selected = {"tier": "db", "example.com/owner": ""}
    others = [{}, {"tier": "db"}, selected | {"tier": "web"}, selected | {"stage": "dev"}, selected | {"scratch": ""}]

    def labelled(name, labels):
        return config_map(team.namespace) | {"metadata": {"name": name, "namespace": team.namespace, "labels": labels}}

    team.admin.apply(labelled("kept", selected))
    match = {"objectSelector": {"matchExpressions": terms}}
    team.gate(CONFIG_MAP, match=match, preDeployChecks=[NEVER], preDeleteChecks=[NEVER])
    assert SHUT in denial(team.admin.apply(labelled("new", selected | {"stage": "prod"}), check=False))
    assert SHUT in denial(kubectl("delete", "namespace", team.namespace, check=False))

    teams.webhook.stop()

    team.admin.apply([labelled(f"other-{number}", labels) for number, labels in enumerate(others)])
    team.admin("delete", "configmap", "other-0", "other-4")
    for change in (["delete", "cm/kept"], ["label", "cm/kept", "tier-"], ["label", "cm/other-3", "stage-"]):
        assert "failed calling webhook" in team.admin(*change, check=False).stderr


def test_disable_lifts_gates_and_lets_only_an_admin_write_one_and_the_limit_still_holds(team, teams, kubectl):
    team.admin.apply(config_map(team.namespace, "kept"))
    name = team.gate(CONFIG_MAP, preDeployChecks=[NEVER])
    team.gate(CONFIG_MAP, name="protected", match=KEPT, preDeleteChecks=[NEVER])
    more = [
        team_gate(team.namespace, f"more-{number}", CONFIG_MAP, match=KEPT, preDeployChecks=[NEVER])
        for number in range(MAX_GATES)
    ]

    assert name in teams.cli.json("disable")["lifted"]

    team.wait_for("Disabled")
    eventually(lambda: registered(team) == [] and attempt(team) == "")
    eventually(lambda: team.admin("delete", "gate", "protected"))
    assert "Holdfast is disabled" in team.admin.apply(more[0], check=False).stderr
    for gate in more:
        teams.api.create(GATES, gate)

    teams.cli("enable")

    def reasons():
        found = {
            gate["metadata"]["name"]: gate["status"].get("conditions", [{}])[0].get("reason")
            for gate in teams.api.list(GATES, team.namespace)
        }
        assert sorted(map(str, found.values())) == [*["Enforced"] * MAX_GATES, "TooManyGates"]
        return found

    waiting = next(name for name, reason in eventually(reasons).items() if reason == "TooManyGates")
    in_force = registered(team)
    assert waiting not in in_force

    team.admin("delete", "gate", in_force[0])

    team.wait_for("Enforced", waiting)
    extra = team_gate(team.namespace, "extra", CONFIG_MAP, preDeployChecks=[NEVER])
    assert f"has {MAX_GATES} Gates already" in denial(team.admin.apply(extra, check=False))
    team.admin.apply(extra | {"metadata": {"name": waiting}})


def test_an_outage_then_holdfast_run_and_then_teams_off(new_team, teams, kubectl, exporter):
    team, leaving, bystander = new_team(), new_team(), new_team()
    team.admin.apply(config_map(team.namespace, "kept"))
    team.gate(CONFIG_MAP, preDeployChecks=[NEVER])
    team.gate(CONFIG_MAP, name="protected", match=KEPT, preDeleteChecks=[NEVER])
    leaving.gate({"kind": "Service"}, preDeployChecks=[NEVER])
    same, changed = (
        team_gate(team.namespace, "gate", CONFIG_MAP, preDeployChecks=[NEVER], **spec)
        for spec in ({}, {"action": "Warn"})
    )
    down = "failed calling webhook"

    teams.controller.stop()
    teams.webhook.stop()

    assert down in team.admin.apply(changed, check=False).stderr
    assert down in bystander.admin.apply(same | {"metadata": {"name": "new"}}, check=False).stderr
    team.admin.apply(same | {"metadata": {"name": "gate", "labels": {"still": "writable"}}})
    assert down in team.admin("delete", "gate", "protected", check=False).stderr
    team.admin("patch", "gate", "protected", *UNPROTECT)
    team.admin("delete", "gate", "protected")
    assert registered(team) == ["gate", "protected"]
    assert down in attempt(team)
    bystander.admin.apply(config_map(bystander.namespace, "kept"))
    bystander.admin("delete", "configmap", "kept")
    kubectl("delete", "namespace", leaving.namespace)

    program = teams.cli.start("run", f"--url=https://127.0.0.1:{free_port()}", "--teams", "--allow-host=metrics.test")

    eventually(lambda: registered(team) == ["gate"] and SHUT in attempt(team) and registered(leaving) == [])
    check = NEVER | {
        "metricSource": {"url": f"http://{exporter.address}"},
        "metricQueries": [{"name": "up", "query": "up"}],
    }
    calling = team_gate(team.namespace, "calling", CONFIG_MAP, preDeployChecks=[check])
    eventually(lambda: "(metrics.test)" in team.admin.apply(calling, "--dry-run=server", check=False).stderr)
    program.process.send_signal(signal.SIGINT)
    assert "Traceback" not in program.wait().stderr
    team.wait_for("NotRunning")

    teams.ensure_running()

    assert "teams.enabled" in team.wait_for("TeamsDisabled")
    assert "teams.enabled" in eventually(lambda: team.admin.apply(changed).stderr)
    assert (registered(team), attempt(team)) == ([], "")
