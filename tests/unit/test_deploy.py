"""The chart and the plain manifests, as rendered."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from typer.main import get_command

from hack import ROOT, tools
from hack.generate import CHART, MANIFESTS, generate
from webhook import __version__
from webhook.api import crds, names
from webhook.cli import build_app
from webhook.controller import access
from webhook.meta.objects import dig

EVERYTHING = {
    "webhook": {"noWaitFor": ["system:serviceaccount:argocd:controller", "a b, #c"]},
    "tls": {"mode": "cert-manager", "client": {"caConfigMap": "ca", "commonName": "api server"}},
    "library": [{"configMap": {"name": "scripts"}}],
    "monitoring": {"serviceMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "p"}},
    "networkPolicy": {"apiServerFrom": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]},
    "teams": {"enabled": True, "allowedHosts": ["prometheus.monitoring.svc:9090", "[fd00::1]"]},
    "record": {"url": "https://audit.example.com/a?b=c#d", "secretName": "record"},
    "checks": {"extraRules": [{"apiGroups": ["x.dev"], "resources": ["xs"], "verbs": ["get"]}]},
    "pods": {"labels": {"team": "a"}, "tolerations": [{"operator": "Exists"}], "env": [{"name": "A", "value": "b"}]},
}


def template(values, *flags, chart=CHART):
    command = [tools.path("helm"), "template", "any", chart, "-n", "gates", "--set=image.repository=r", *flags, "-f-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def render(values, chart=CHART):
    done = template(values, chart=chart)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def arguments(objects, name):
    return objects["Deployment", name]["spec"]["template"]["spec"]["containers"][0]["args"]


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def test_generated_files_are_up_to_date():
    stale = [str(path.relative_to(ROOT)) for path, text in generate().items() if path.read_text() != text]

    assert stale == [], "run: python3 -m hack.generate"


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert chart["version"] == chart["appVersion"] == __version__


def test_every_render_is_the_same_and_holds_nothing_that_the_controller_keeps(everything):
    assert render(EVERYTHING) == everything
    assert not {kind for kind, _ in everything} & {"Secret", "ValidatingWebhookConfiguration"}


def test_crds_are_part_of_the_release_and_like_the_jobs_namespace_outlive_it(everything):
    kept = [
        kind
        for (kind, _), obj in everything.items()
        if "helm.sh/resource-policy" in dig(obj, "metadata", "annotations", default={})
    ]

    assert sorted(kept) == [*["CustomResourceDefinition"] * len(crds.definitions()), "Namespace"]


def test_cluster_roles_and_bindings_have_the_names_that_are_never_gated(everything):
    assert {name for kind, name in everything if kind == "ClusterRole"} == set(names.CLUSTER_ROLES)
    assert {name for kind, name in everything if kind == "ClusterRoleBinding"} <= set(names.CLUSTER_ROLES)


def test_everything_follows_the_releases_namespace(everything):
    installed = [obj for (kind, _), obj in everything.items() if kind != "CustomResourceDefinition"]

    assert names.SYSTEM_NAMESPACE not in json.dumps(installed)
    assert {obj["metadata"].get("namespace") for obj in installed} == {"gates", None}


@pytest.mark.parametrize("name", [names.WEBHOOK, names.CONTROLLER])
def test_each_program_knows_the_flags_that_it_is_given(everything, name):
    for objects in (everything, render({})):
        command, *flags = arguments(objects, name)
        known = {option for flag in get_command(build_app()).commands[command].params for option in flag.opts}
        assert {flag.partition("=")[0] for flag in flags} <= known


@pytest.mark.parametrize(("replicas", "share"), [(1, 20), (2, 10), (3, 6)])
def test_the_replicas_share_twenty_holds(replicas, share):
    assert f"--max-holds={share}" in arguments(render({"webhook": {"replicas": replicas}}), names.WEBHOOK)


def test_each_user_who_is_not_held_is_one_argument(everything):
    users = [flag.partition("=")[2] for flag in arguments(everything, names.WEBHOOK) if "--no-wait-for" in flag]

    assert users == EVERYTHING["webhook"]["noWaitFor"]


@pytest.mark.parametrize("name", [names.WEBHOOK, names.CONTROLLER])
def test_both_programs_are_told_of_the_record(everything, name):
    flags = {"--record-url=https://audit.example.com/a?b=c#d", "--record-secret=record"}

    assert flags <= set(arguments(everything, name))


def test_only_with_teams_may_holdfast_impersonate_and_then_one_account_name(everything):
    def impersonation(objects):
        rules = ((name, rule) for (_, name), obj in objects.items() for rule in obj.get("rules", ()))
        return {
            name: (rule["resources"], rule["resourceNames"]) for name, rule in rules if "impersonate" in rule["verbs"]
        }

    programs = (names.WEBHOOK, names.CONTROLLER)
    flags = {"--teams", "--allow-host=prometheus.monitoring.svc:9090", "--allow-host=[fd00::1]"}

    assert impersonation(render({})) == {}
    assert impersonation(everything) == dict.fromkeys(programs, (["serviceaccounts"], [names.GATE_ACCOUNT]))
    assert all(flags <= set(arguments(everything, name)) for name in programs)


def test_the_chart_has_the_roles_that_holdfast_run_installs(everything):
    without_teams = render({})

    for obj in (*access.always(), *access.with_teams()):
        key = obj["kind"], obj["metadata"]["name"]
        assert everything[key] | {"metadata": None} == obj | {"metadata": None}
        assert obj["metadata"].get("labels", {}).items() <= everything[key]["metadata"]["labels"].items()
        assert (key in without_teams) == (obj in access.always())


def test_cert_manager_issues_for_the_service_into_the_secret_that_the_controller_leaves_alone(everything):
    certificate = everything["Certificate", names.WEBHOOK]["spec"]
    rules = everything["Role", names.CONTROLLER]["rules"]

    assert (certificate["secretName"], certificate["dnsNames"]) == (names.TLS_SECRET, ["holdfast-webhook.gates.svc"])
    assert ("Issuer", certificate["issuerRef"]["name"]) in everything
    assert "--external-tls" in arguments(everything, names.CONTROLLER)
    assert [rule["resourceNames"] for rule in rules if "patch" in rule["verbs"]] == [[names.TOKEN_SECRET]]


def test_an_issuer_of_your_own_replaces_the_charts():
    objects = render({"tls": {"mode": "cert-manager", "issuerRef": {"kind": "ClusterIssuer", "name": "pki"}}})

    assert objects["Certificate", names.WEBHOOK]["spec"]["issuerRef"] == {"kind": "ClusterIssuer", "name": "pki"}
    assert "Issuer" not in {kind for kind, _ in objects}


def test_monitoring_objects_carry_the_shipped_files_and_select_the_metrics_service(everything):
    alerts, dashboard = ((CHART / "files" / name).read_text() for name in ("alerts.yaml", "dashboard.json"))
    selector = everything["ServiceMonitor", "holdfast"]["spec"]["selector"]["matchLabels"]

    assert everything["PrometheusRule", "holdfast"]["spec"] == yaml.safe_load(alerts)
    assert json.loads(everything["ConfigMap", "holdfast-dashboard"]["data"]["holdfast.json"]) == json.loads(dashboard)
    assert selector.items() <= everything["Service", "holdfast-metrics"]["metadata"]["labels"].items()


def test_a_narrowed_network_policy_still_lets_the_controller_probe_the_webhook(everything):
    api_server, controller = everything["NetworkPolicy", "holdfast"]["spec"]["ingress"][0]["from"]
    labels = everything["Deployment", names.CONTROLLER]["spec"]["template"]["metadata"]["labels"]

    assert [api_server] == EVERYTHING["networkPolicy"]["apiServerFrom"]
    assert controller["podSelector"]["matchLabels"].items() <= labels.items()


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"webhook": {"replica": 3}}, "replica"),
        ({"webhook": {"replicas": 21}}, "at least webhook.replicas"),
        ({"webhook": {"port": 443}}, "/webhook/port"),
        ({"webhook": {"port": 9090}}, "must differ"),
        ({"teams": {"allowedHosts": ["https://prometheus"]}}, "/teams/allowedHosts/0"),
        ({"teams": {"allowedHosts": ["*.example.com"]}}, "/teams/allowedHosts/0"),
        ({"enabled": False}, "condition: holdfast.enabled"),
        ({"tls": {"mode": "auto"}}, "/tls/mode"),
        ({"tls": {"lifetime": "90d"}}, "/tls/lifetime"),
        ({"tls": {"client": {"commonName": "x"}}}, "needs tls.client.caConfigMap"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, complaint):
    assert complaint in template(values).stderr


def test_the_webhook_alone_moves_to_the_hosts_network_and_everything_follows_its_ports():
    objects = render({"webhook": {"hostNetwork": True, "port": 9443, "metricsPort": 9444}})
    webhook, controller = (
        objects["Deployment", name]["spec"]["template"]["spec"] for name in (names.WEBHOOK, names.CONTROLLER)
    )
    admitted = [
        [port["port"] for port in rule["ports"]] for rule in objects["NetworkPolicy", "holdfast"]["spec"]["ingress"]
    ]

    assert (webhook["hostNetwork"], webhook["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert "hostNetwork" not in controller
    assert {"--port=9443", "--metrics-port=9444"} <= set(arguments(objects, names.WEBHOOK))
    assert [port["containerPort"] for port in webhook["containers"][0]["ports"]] == [9443, 9444]
    assert admitted == [[9443], [9090, 9444]]


def test_an_upgrade_that_reuses_the_values_of_the_first_release_gets_the_defaults_of_newer_ones():
    absent = dict.fromkeys(("noWaitFor", "hostNetwork", "port", "metricsPort"))  # null removes a default

    assert render({"webhook": absent, "teams": None}) == render({})


@pytest.fixture
def parent(tmp_path):
    """A chart that has Holdfast's as a dependency."""
    shutil.copytree(CHART, tmp_path / "charts" / "holdfast")
    dependency = {"name": "holdfast", "version": __version__, "condition": "holdfast.enabled"}
    chart = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]}
    (tmp_path / "Chart.yaml").write_text(json.dumps(chart))
    (tmp_path / "values.yaml").write_text("holdfast: {image: {repository: r}}")
    return tmp_path


def test_as_a_subchart_it_takes_a_condition_and_globals(parent):
    assert render({"holdfast": {"enabled": True}, "global": {"region": "eu"}}, parent) == render({})
    assert render({"holdfast": {"enabled": False}}, parent) == {}


@pytest.mark.parametrize(
    ("version", "refused"),
    [("v1.25.16", True), ("v1.29.15-eks-4f4795d", True), ("v1.30.0-eks-036c24b", False), ("v1.30.14+k3s1", False)],
)
def test_kubernetes_before_1_30_is_refused_even_as_a_subchart(parent, version, refused):
    for chart in (CHART, parent):
        done = template({}, f"--kube-version={version}", chart=chart)
        assert bool(done.returncode) == refused
        assert ("1.30" in done.stderr and version.partition("-")[0] in done.stderr) == refused


def test_the_kustomization_builds_and_its_removable_part_holds_no_data():
    built = subprocess.run([tools.path("kustomize"), "build", MANIFESTS], capture_output=True, text=True, check=True)
    removable = yaml.safe_load_all((MANIFESTS / "holdfast.yaml").read_text())

    assert built.stdout.count("\nkind: CustomResourceDefinition") == len(crds.definitions())
    assert not {obj["kind"] for obj in removable} & {"CustomResourceDefinition", "Namespace", "Job"}


def test_the_manual_names_every_value_metric_and_alert():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    operating, observability = (
        (ROOT / f"docs/operating/{page}.md").read_text() for page in ("install", "observability")
    )
    keys = [key for name, section in values.items() for key in (section or [name])]
    metrics = re.findall(r'"(holdfast_\w+)"', (ROOT / "webhook" / "reporting" / "metrics.py").read_text())
    alerts = re.findall(r"alert: (\w+)", (CHART / "files" / "alerts.yaml").read_text())

    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", operating)] == []
    assert [name for name in (*metrics, *alerts) if f"`{name}" not in observability] == []
