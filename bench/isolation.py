"""A Job gate while other policies are in trouble, against the same gate alone."""

import socket
import statistics
from collections import Counter

from bench import jobs, manifests
from bench.report import Report
from bench.stage import Stage
from hack.host import SetupError, progress, wait_until
from webhook.api.run import MAX_UNFINISHED_RUNS
from webhook.controller.settings import ControllerSettings
from webhook.kube.resources import CONFIG_MAPS, RUNS
from webhook.meta.objects import Json, dig

HUNG, QUEUED = MAX_UNFINISHED_RUNS, 300
# The smoke Jobs take every place that they may.
_STARTED = ControllerSettings("").max_jobs - 1
_NAMESPACES = [f"backlog-{number}" for number in range(4)]


def measure(stage: Stage, report: Report) -> None:
    jobs.add_gate(stage)
    alone = _time_gate(stage, "alone")
    _make_trouble(stage)
    beside = _time_gate(stage, "beside")
    _require_trouble(stage)
    work = f"a Job gate beside a hung source and {QUEUED} queued smoke Jobs, against the same alone"
    report.ratio(work, beside, alone, 1.5, 1.1)


def _time_gate(stage: Stage, name: str) -> float:
    rounds = stage.times(9)
    deployments = (manifests.deployment(jobs.NAMESPACE, name=f"{name}-{number}") for number in range(rounds))
    deploys = [stage.user.deploying(deployment, dry_run=False) for deployment in deployments]
    return statistics.median(jobs.time_alone(stage, deploy, at / rounds) for at, deploy in enumerate(deploys))


def _make_trouble(stage: Stage) -> None:
    """The source accepts connections and never answers. The smoke Jobs cannot be scheduled, so they cost no CPU."""
    port = stage.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096)).getsockname()[1]
    query = {"metricSource": {"url": f"http://127.0.0.1:{port}"}, "metricQueries": [{"name": "up", "query": "up"}]}
    hung = {"name": "hung", "timeout": "1h", "require": [{"rule": "metrics.up == 1.0"}], **query}
    smoke = {"name": "smoke", "jobCheck": {"timeout": "1h", "pod": jobs.POD | {"nodeSelector": {"zone": "nowhere"}}}}
    stage.enforce({"hung": _after_config_maps(["hung"], hung), "smoke": _after_config_maps(_NAMESPACES, smoke)})

    progress(f"Deploying {HUNG + QUEUED + _STARTED} objects whose checks cannot finish")
    for namespace in ("hung", *_NAMESPACES):
        stage.callback(stage.admin.request, "DELETE", CONFIG_MAPS.path(stage.namespace(namespace)), timeout=120)
    places = ["hung"] * HUNG + [_NAMESPACES[at % len(_NAMESPACES)] for at in range(QUEUED + _STARTED)]
    metadata = ({"generateName": "app-", "namespace": namespace, "labels": {"app": "any"}} for namespace in places)
    stage.create_all(CONFIG_MAPS, ({"metadata": each} for each in metadata))
    wait_until(lambda: stage.controller_metric("holdfast_jobs", state="queued") >= QUEUED, "the queue", 600, interval=1)


def _after_config_maps(namespaces: list[str], check: Json) -> Json:
    match = {"resources": [{"kind": "ConfigMap"}], "namespaces": namespaces}
    return {"match": match | {"objectSelector": {"matchLabels": {"app": "any"}}}, "validateHealths": [check]}


def _require_trouble(stage: Stage) -> None:
    states = Counter(
        (run["spec"]["policy"], "queued" in dig(run, "status", "message", default=""))
        for run in stage.admin.list(RUNS, timeout=120)
        if not dig(run, "status", "finishedAt")
    )
    if (states["hung", False], states["smoke", True]) != (HUNG, QUEUED):
        raise SetupError(f"the trouble did not last. Unfinished runs, by policy and whether queued: {states}")
