"""The dashboard and the alerts, against a real Prometheus that scrapes the Pods and the API server."""

import json
import re

import yaml

from hack.faults.installation import CHART
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, job_check
from tests.cluster.support.waiting import eventually

ALERTS = CHART / "files" / "alerts.yaml"
# These have a series only once something has gone wrong.
OF_ERRORS = {"holdfast_refused_reviews_total", "holdfast_reconcile_errors_total"}


def alert_queries():
    return [rule["expr"] for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def dashboard_queries():
    panels = json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]
    queries = (target["expr"] for panel in panels for target in panel["targets"])
    return [query.replace("$__rate_interval", "5m").replace("$policy", ".*") for query in queries]


def metrics_in(query):
    return set(re.findall(r"\b(?:holdfast|apiserver|process)_\w+", query))


def test_every_query_runs_and_names_metrics_that_exist(
    installed, cluster, gate, kubectl, cli, namespace, start_prometheus
):
    gate(
        CONFIG_MAP,
        preDeployChecks=[NEVER | {"when": "target.metadata.name == 'bad'"}, job_check("true")],
        postDeleteChecks=[NEVER | {"timeout": "1s"}],
    )
    kubectl.apply(config_map(namespace))
    kubectl("delete", "configmap", "settings", "-n", namespace)
    kubectl.apply(config_map(namespace, "bad"), check=False)
    cli("waive", namespace, "cm/bad", "-n", namespace, "--for=10m", "--reason=test")
    kubectl.apply(config_map(namespace, "bad"))
    (pods,) = kubectl.json("get", "endpointslices", "-A", "-l", "kubernetes.io/service-name=holdfast-metrics")["items"]
    targets = [f"{endpoint['addresses'][0]}:{pods['ports'][0]['port']}" for endpoint in pods["endpoints"]]
    authority, address = cluster.apiserver.authority, cluster.apiserver.address
    admin = authority.pair("admin")
    tls = {"ca_file": str(authority.own.certificate), "cert_file": str(admin.certificate), "key_file": str(admin.key)}
    # The API server's page has megabytes, and a scrape that times out keeps none of it.
    patient = {"scrape_interval": "30s", "scrape_timeout": "30s"}
    api_server = {"job_name": "apiserver", "scheme": "https", "tls_config": tls, **patient}
    jobs = [
        {"job_name": "holdfast", "scrape_interval": "5s", "static_configs": [{"targets": targets}]},
        api_server | {"static_configs": [{"targets": [f"{address.host}:{address.port}"]}]},
    ]
    config = {"scrape_configs": jobs, "global": {"evaluation_interval": "2s"}}
    prometheus = start_prometheus(rule_files=[ALERTS], config=config)
    queries = alert_queries() + dashboard_queries()
    named = set().union(*map(metrics_in, queries))

    def all_are_scraped():
        scraped = prometheus.get("/api/v1/targets").json()["data"]["activeTargets"]
        assert [(target["scrapeUrl"], target["lastError"]) for target in scraped if target["health"] != "up"] == []
        assert [name for name in named - OF_ERRORS if not prometheus.values(name)] == []
        assert [
            query for query in dashboard_queries() if not (metrics_in(query) & OF_ERRORS or prometheus.values(query))
        ] == []
        return prometheus.values('count(up{job="holdfast"} == 1)') == [
            len(installed.pods("webhook") + installed.pods("controller"))
        ]

    eventually(all_are_scraped, timeout=240, interval=2)
    for name in OF_ERRORS:
        assert name.removesuffix("_total") in prometheus.get("/api/v1/metadata").json()["data"]
    for query in queries:
        assert prometheus.get("/api/v1/query", query=query).json()["status"] == "success", query

    def alerting():
        (group,) = prometheus.get("/api/v1/rules").json()["data"]["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        return {rule["name"] for rule in group["rules"] if rule["alerts"]}

    outage = {"HoldfastWebhookDown", "HoldfastNoLeader", "HoldfastGatesDisabled", "HoldfastCertificateExpiring"}
    eventually(lambda: not alerting() & outage)
    with installed.gates_lifted():
        eventually(lambda: "HoldfastGatesDisabled" in alerting())


def test_a_review_is_logged_as_json_with_its_uid(installed, gate, kubectl, namespace):
    gate(CONFIG_MAP, preDeployChecks=[NEVER])

    kubectl.apply(config_map(namespace), check=False)

    def reviews():
        return [json.loads(line) for line in installed.logs().splitlines() if f'"policy":"{namespace}"' in line]

    (review,) = eventually(reviews)
    assert review["verdict"] == "deny"
    assert re.fullmatch(r"[0-9a-f-]{36}", review["uid"])
    assert installed.secret("holdfast-token")["current"].decode() not in installed.logs()
