"""The shipped alerts, in a real Prometheus that scrapes both programs."""

from hack.generate import CHART
from tests.cluster.record.support import waiver
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import CONFIG_MAPS, WAIVERS


def test_the_very_first_use_of_a_waiver_and_failure_after_a_delete_raise_alerts(
    gate, holdfast, namespace, start_prometheus
):
    targets = [f"127.0.0.1:{process.metrics_port}" for process in (holdfast.webhook, holdfast.controller)]
    job = {"job_name": "holdfast", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    config = {"scrape_configs": [job], "global": {"evaluation_interval": "1s"}}
    prometheus = start_prometheus(rule_files=[CHART / "files" / "alerts.yaml"], config=config)
    after = NEVER | {"name": "after", "timeout": "1s"}
    gate(CONFIG_MAP, match={"names": ["settings"]}, preDeployChecks=[NEVER], postDeleteChecks=[after])
    holdfast.api.create(WAIVERS, waiver(namespace, namespace, checks=["never"]))

    holdfast.api.create(CONFIG_MAPS, config_map(namespace))
    holdfast.api.delete(CONFIG_MAPS, namespace, "settings")

    def firing():
        (group,) = prometheus.get("/api/v1/rules").json()["data"]["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        alerts = (alert for rule in group["rules"] for alert in rule["alerts"] if alert["state"] == "firing")
        return {alert["labels"]["alertname"] for alert in alerts if alert["labels"].get("policy") == namespace}

    eventually(lambda: firing() == {"HoldfastWaiverUsed", "HoldfastCheckFailedAfterTheFact"}, timeout=90)
