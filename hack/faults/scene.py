"""What the fault suite's load runs against: three gates, a Prometheus, and a server that records every Job."""

import threading
from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Self

import urllib3

from hack.cluster import BUSYBOX
from hack.cluster.node import NODE_IP
from hack.faults.installation import Installation, wait
from webhook.api import names
from webhook.kube.config import connect
from webhook.kube.resources import POLICIES, RUNS
from webhook.meta.objects import Json

NAMESPACE = "faults"
_PROMETHEUS = f"{NODE_IP}:9099"


def config_map(name: str, gate: str = "", namespace: str = NAMESPACE, **data: str) -> Json:
    metadata = {"namespace": namespace, "name": name, "labels": {"gate": gate} if gate else {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def policy(name: str, **spec: object) -> Json:
    """Unless `match` is given, it gates the ConfigMaps that are labelled with its name."""
    match = {"resources": [{"kind": "ConfigMap"}], "objectSelector": {"matchLabels": {"gate": name}}}
    metadata = {"name": name, "labels": {"suite": NAMESPACE}}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GatePolicy",
        "metadata": metadata,
        "spec": {"match": match} | spec,
    }


class JobRecorder:
    """Each Job calls this server and passes or fails by its answer, so what ran is known without asking Holdfast."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.passed: set[str] = set()
        self.let_go = threading.Event()
        """Until it is set, a Job whose target's name begins with `held` keeps running."""
        recorder, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                target = self.path.removeprefix("/")
                with lock:
                    recorder.calls[target] += 1
                if target.startswith("held"):
                    recorder.let_go.wait()
                if passes := not target.startswith("failing"):
                    recorder.passed.add(target)
                with suppress(OSError):
                    self.send_response_only(HTTPStatus.OK if passes else HTTPStatus.CONFLICT)
                    self.end_headers()

        self.server = ThreadingTCPServer((NODE_IP, 0), Handler)
        self.server.daemon_threads = True
        threading.Thread(target=self.server.serve_forever, daemon=True).start()


class Scene:
    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.user = connect(str(installation.account_kubeconfig("faults-user")))
        self.jobs = JobRecorder()
        self.prometheus_outage: object | None = None
        """A token for the current outage of Prometheus, or None while it may be up."""

    def __enter__(self) -> Self:
        self.stop_prometheus()  # a suite that was killed leaves its own
        self.start_prometheus()
        self.installation.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
            config_map("dependency"),
            config_map("good", "instant", ok="yes"),
            config_map("bad", "instant", ok="yes"),
            config_map("measured", "metric"),
            *self._policies(),
        )
        self.installation.wait_until_well()
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.let_go.set()
        self.jobs.server.shutdown()
        self.jobs.server.server_close()
        self.stop_prometheus()
        self.user.close()
        self.installation.api.request("DELETE", POLICIES.path(), query={"labelSelector": f"suite={NAMESPACE}"})
        self.installation.api.request("DELETE", RUNS.path(), timeout=120)

    def start_prometheus(self) -> None:
        self.prometheus_outage, sandbox = None, self.installation.cluster.sandbox
        flags = f"--config.file={sandbox.write('prometheus.yml', '{}')}", f"--web.listen-address={_PROMETHEUS}"
        sandbox.start("prometheus", "prometheus", *flags, f"--storage.tsdb.path={sandbox.folder / 'prometheus'}")
        with urllib3.PoolManager(retries=False, timeout=10) as http:
            wait(lambda: http.request("GET", f"http://{_PROMETHEUS}/-/ready").status == HTTPStatus.OK, "Prometheus")

    def stop_prometheus(self) -> None:
        self.installation.cluster.sandbox.stop("prometheus")
        self.prometheus_outage = object()

    def _policies(self) -> list[Json]:
        lua = {"name": "lua", "script": 'return {healthy = obj.data.ok == "yes", message = "it is not ok"}'}
        read = {"name": "read", "kind": "ConfigMap", "namespace": NAMESPACE, "resourceName": "dependency"}
        metric = {
            "name": "metric",
            "metricSource": {"url": f"http://{_PROMETHEUS}"},
            "metricQueries": [{"name": "one", "query": "vector(1)"}],
            "require": [{"rule": "metrics.one == 1.0"}],
        }
        url = f"http://{NODE_IP}:{self.jobs.server.server_address[1]}/$(HOLDFAST_TARGET_NAME)"
        pod = {"containers": [{"name": "call", "image": BUSYBOX, "command": ["wget", "-qO-", url]}]}
        return [
            policy("instant", preDeployChecks=[lua, read | {"require": [{"rule": "has(resource.metadata.uid)"}]}]),
            policy("metric", preDeployChecks=[metric]),
            policy("job", preDeleteChecks=[{"name": "job", "jobCheck": {"pod": pod, "timeout": "10m"}}]),
        ]
