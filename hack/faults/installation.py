"""The chart, installed in a local cluster, with helpers that inspect it and inject faults."""

import json
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from hack import ROOT, tools
from hack.cluster import Cluster
from hack.cluster.addresses import host_and_port
from hack.cluster.pki import Authority
from hack.host import run, wait_until
from webhook.api import names
from webhook.controller.policies import disable
from webhook.kube import secrets
from webhook.kube.config import connect
from webhook.kube.errors import ApiError
from webhook.kube.resources import LEASES, PODS, POLICIES, SECRETS, Resource
from webhook.meta.objects import Json, dig, find_condition, is_terminating, name_of

CHART = ROOT / "deploy" / "chart"
HOME = names.SYSTEM_NAMESPACE
HOST = f"{names.WEBHOOK}.{HOME}.svc"
_DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")


def wait(condition: Callable[[], object], what: str, interval: float = 0.25) -> None:
    """An API server or a Pod that does not answer means "not yet"."""

    def holds() -> object:
        try:
            return condition()
        except (ApiError, OSError, urllib3.exceptions.HTTPError):
            return False

    wait_until(holds, what, timeout=240, interval=interval)


def sample_sum(text: str, name: str, **labels: str) -> float:
    """The sum of the samples that have these labels, in what a /metrics page says."""
    lines = "\n".join(line for line in text.splitlines() if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


class Installation:
    """The caller must have entered the cluster, and loaded the image."""

    def __init__(self, cluster: Cluster, repository: str, tag: str) -> None:
        self.cluster = cluster
        self.api = connect(str(cluster.kubeconfig))
        self.values: Json | None = None
        """None while it is not installed."""
        self.use(CHART, repository, tag)

    def use(self, chart: Path, repository: str, tag: str) -> None:
        """What the next `install` installs."""
        self._chart, self._image = chart, f"image.repository={repository},image.tag={tag}"

    def kubectl(self, *words: str, stdin: str = "") -> str:
        return run([tools.path("kubectl"), *words], stdin=stdin)

    def apply(self, *objects: Json) -> None:
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def install(self, values: Json) -> None:
        """Installs or upgrades, unless it has these values already, and waits until everything is ready."""
        if values != self.values:
            release = ["holdfast", str(self._chart), "-n", HOME, "--create-namespace", "--set", self._image]
            run([tools.path("helm"), "upgrade", "--install", *release, "-f", "-"], stdin=json.dumps(values))
            self.values = values
        self.wait_until_well()

    def uninstall(self, *flags: str) -> None:
        run([tools.path("helm"), "uninstall", "holdfast", "-n", HOME, *flags])
        self.values = None

    def scale(self, replicas: int, *components: str) -> None:
        for component in components:
            self.api.patch(_DEPLOYMENTS, HOME, f"holdfast-{component}", {"spec": {"replicas": replicas}}, "scale")
        wait(lambda: all(len(self.pods(component)) == replicas for component in components), f"{replicas} Pods")

    def wait_until_well(self) -> None:
        """Every Pod is new and ready, one leads, every watch is live and every policy is Ready."""
        wait(lambda: all(map(self._is_rolled_out, ("webhook", "controller"))), "every Pod to be ready")
        wait(lambda: self.metric("controller", "holdfast_leader") == 1, "a leader")
        wait(lambda: all(map(self._watches_are_live, self.pods("webhook") + self.pods("controller"))), "the watches")
        wait(lambda: all(map(_is_well, self.api.list(POLICIES))), "every policy to be Ready")

    def pods(self, component: str) -> list[Json]:
        return self.api.list(PODS, HOME, labels=f"app.kubernetes.io/component={component}")

    def leader(self) -> Json:
        holder = dig(self.api.get(LEASES, HOME, names.CONTROLLER), "spec", "holderIdentity")
        return next(pod for pod in self.pods("controller") if name_of(pod) == holder)

    def metric(self, component: str, name: str, **labels: str) -> float:
        return sum(sample_sum(_metrics(pod), name, **labels) for pod in self.pods(component))

    def logs(self, component: str = "") -> str:
        selector = f"app.kubernetes.io/component={component}" if component else "app.kubernetes.io/name=holdfast"
        return self.kubectl("logs", "-n", HOME, "-l", selector, "--tail=-1", "--ignore-errors")

    @contextmanager
    def gates_lifted(self) -> Iterator[None]:
        disable.disable(self.api)
        try:
            yield
        finally:
            disable.enable(self.api)

    def held_by(self, pod: Json) -> float:
        return sample_sum(_metrics(pod), "holdfast_held_requests")

    def processes(self, pod: Json) -> dict[int, str]:
        """The command line of the container's first process, then of its descendants, by their PID on the node."""
        sandbox, container = self.cluster.sandbox, pod["status"]["containerStatuses"][0]["containerID"]
        tasks = dict(line.split()[:2] for line in sandbox.run("ctr", "-n", "k8s.io", "tasks", "ls").splitlines())
        table = [line.split(None, 2) for line in sandbox.run("ps", "-eww", "-o", "pid=,ppid=,args=").splitlines()]
        family = [tasks[container.removeprefix("containerd://")]]
        for parent in family:
            family += [pid for pid, its_parent, _ in table if its_parent == parent]
        commands = {pid: command for pid, _, command in table}
        return {int(pid): commands[pid] for pid in family}

    def signal(self, name: str, *pids: int) -> None:
        self.cluster.sandbox.run("kill", "-s", name, *map(str, pids))

    def secret(self, name: str) -> dict[str, bytes]:
        return secrets.decode(self.api.get(SECRETS, HOME, name))

    def issue_certificate(self, authority: str) -> None:
        """Puts a new certificate from that CA, which is made on first use, in the TLS Secret."""
        ca = Authority(self.cluster.sandbox, authority)
        if not ca.own.certificate.exists():
            ca.create()
        run([ROOT / "certs" / "own-secret.sh", ca.own.certificate, ca.own.key])

    def served_certificates(self) -> set[bytes]:
        addresses = [(pod["status"]["podIP"], 8443) for pod in self.pods("webhook")]
        return {ssl.get_server_certificate(address, timeout=10).encode() for address in addresses}

    def serves_its_secret(self) -> bool:
        return self.served_certificates() == {self.secret(names.TLS_SECRET).get("tls.crt")}

    def account_kubeconfig(self, name: str) -> Path:
        """For a ServiceAccount that may edit anywhere. As a GitOps tool would be, it is in `workload-low`."""
        subject = {"kind": "ServiceAccount", "namespace": "default", "name": name}
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
            "subjects": [subject],
        }
        self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": name}},
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": name}}
            | binding,
        )
        config: Any = json.loads(self.kubectl("config", "view", "--raw", "-o", "json"))
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", name, "--duration=6h").strip()}
        return self.cluster.sandbox.write(f"{name}.kubeconfig", json.dumps(config))

    def _is_rolled_out(self, component: str) -> bool:
        deployment, pods = self.api.get(_DEPLOYMENTS, HOME, f"holdfast-{component}") or {}, self.pods(component)
        return bool(
            dig(deployment, "status", "observedGeneration") == dig(deployment, "metadata", "generation")
            and dig(deployment, "status", "updatedReplicas") == dig(deployment, "spec", "replicas") == len(pods)
            and all(dig(find_condition(pod, "Ready"), "status") == "True" and not is_terminating(pod) for pod in pods)
        )

    def _watches_are_live(self, pod: Json) -> bool:
        return not any(
            line.startswith("holdfast_watch_healthy{") and line.endswith(" 0.0") for line in _metrics(pod).splitlines()
        )


def _metrics(pod: Json) -> str:
    if not (address := dig(pod, "status", "podIP")):
        raise ConnectionError(f"Pod {name_of(pod)} has no address")
    port = next(port["containerPort"] for port in pod["spec"]["containers"][0]["ports"] if port["name"] == "metrics")
    with urllib3.PoolManager(retries=False, timeout=10) as http:
        return http.request("GET", f"http://{host_and_port(address, port)}/metrics").data.decode()


def _is_well(policy: Json) -> bool:
    ready = find_condition(policy, "Ready") or {}
    current = ready.get("observedGeneration") == policy["metadata"]["generation"]
    return current and ready["status"] == "True" and not policy["status"].get("failedClusters")
