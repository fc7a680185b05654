"""A freshly started Holdfast, with its metrics and logging on, and the means to gate and to deploy."""

import ssl
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from bench import manifests
from bench.programs import Program
from bench.timing import Action, User
from hack.cluster import Cluster
from hack.host import SetupError, progress, wait_until
from hack.network import free_port
from webhook.api import names
from webhook.controller import bootstrap
from webhook.kube.config import connect
from webhook.kube.resources import NAMESPACES, POLICIES, RUNS, WEBHOOK_CONFIGURATIONS, Resource
from webhook.meta.objects import Json, dig, find_condition, namespace_of

HOLDFAST_USER = "bench-holdfast"
_CLIENT_USER = "bench-client"


class Stage(ExitStack):
    """Neither Holdfast nor the client is in system:masters, which would skip authorization and fair queuing."""

    def __init__(self, cluster: Cluster, effort: float, *, teams: bool = False) -> None:
        super().__init__()
        self.cluster = cluster
        self.effort = effort
        self._flags = ["--teams"] if teams else []
        self._port, self._metrics_port, self._controller_metrics_port = free_port(), free_port(), free_port()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def times(self, usual: int) -> int:
        return max(2, round(usual * self.effort))

    def run(self, name: str, *command: str | Path, environment: Mapping[str, str] | None = None) -> Program:
        return self.enter_context(closing(Program(self.folder / f"{name}.log", *command, environment=environment)))

    def start_controller(self) -> None:
        """Also after `controller.close()`. It keeps every run that a part stores."""
        flags = (
            f"--url=https://127.0.0.1:{self._port}",
            f"--metrics-port={self._controller_metrics_port}",
            "--max-runs=10000",
        )
        self.controller = self._run_holdfast("controller", *flags)

    def new_user(self) -> User:
        return self.enter_context(closing(User(self.cluster.apiserver.address.port, self._tls)))

    def namespace(self, name: str) -> str:
        self.admin.apply(NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        return name

    def create_all(self, resource: Resource, objects: Iterable[Json]) -> list[Json]:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda obj: self.admin.create(resource, obj)["metadata"], objects))

    def stock(self, count: int) -> None:
        """Fill the namespace that `selecting_check(count)` reads."""
        namespace = self.namespace(f"{manifests.STOCK}-{count}")
        if self.admin.get(manifests.TEMPLATES, namespace, f"item-{count - 1}") is None:
            progress(f"Storing {count:,} objects")
            self.admin.request("DELETE", manifests.TEMPLATES.path(namespace), timeout=120)
            self.create_all(manifests.TEMPLATES, (manifests.template(namespace, at) for at in range(count)))

    def add_policies(self, checks: Mapping[str, Json]) -> None:
        """For each name, a policy on the Deployments in the namespace of that name. Returns once all are Ready."""
        self.enforce({name: policy_spec([name], preDeployChecks=[check]) for name, check in checks.items()})

    def enforce(self, specs: Mapping[str, Json]) -> None:
        """For each name, a policy with that spec. Returns once all are Ready."""
        about = {"apiVersion": names.API_VERSION, "kind": POLICIES.kind}
        self.create_all(POLICIES, (about | {"metadata": {"name": name}, "spec": spec} for name, spec in specs.items()))

        def all_ready() -> bool:
            return all(dig(find_condition(each, "Ready"), "status") == "True" for each in self.admin.list(POLICIES))

        wait_until(all_ready, "the policies to be Ready", 600, interval=0.5)

    def gate(self, name: str, check: Json) -> Action:
        """A deploy past a check on the target, which has been seen to deny."""
        self.add_policies({self.namespace(name): check})
        return self.proven(name, f"policy {name}")

    def proven(self, namespace: str, denier: str) -> Action:
        def denies() -> bool:
            refusal = self.user.refusal(manifests.deployment(namespace, replicas=11))
            return denier in refusal and manifests.TOO_MANY in refusal

        wait_until(denies, f"{denier} to deny a bad Deployment")
        return self.user.deploying(manifests.deployment(namespace))

    def selecting_gate(self, count: int, *, cached: bool = False, name: str = "", **options: str) -> Action:
        """A deploy past a check on `count` objects, which has been seen to deny when one of them goes bad."""
        self.stock(count)
        name = self.namespace(name or f"{'cached' if cached else 'live'}-{count}")
        self.add_policies({name: manifests.selecting_check(count, cached=cached, **options)})
        deployment = manifests.deployment(name)
        deploy = self.user.deploying(deployment)
        self.mark_stock(count, "yes")
        if cached:
            wait_until(lambda: self.metric("holdfast_cache_objects") >= count, "the cache to fill", interval=1)
        warm = self._from_cache(deployment) if cached else lambda: not self.user.refusal(deployment)
        wait_until(warm, f"policy {name} to admit")
        self.mark_stock(count, "no")
        wait_until(lambda: manifests.NOT_READY in self.user.refusal(deployment), f"policy {name} to deny")
        self.mark_stock(count, "yes")
        wait_until(warm, f"policy {name} to admit again")
        return deploy

    def mark_stock(self, count: int, ready: str, resource: Resource = manifests.TEMPLATES) -> None:
        changes = {"metadata": {"labels": {"ready": ready}}}
        self.admin.patch(resource, f"{manifests.STOCK}-{count}", "item-0", changes)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the webhook's samples that have these labels."""
        return _scrape(self._metrics_port, name, labels)

    def controller_metric(self, name: str, **labels: str) -> float:
        return _scrape(self._controller_metrics_port, name, labels)

    def apiserver_samples(self, name: str) -> list[Sample]:
        """Only that metric is parsed, because the API server has tens of thousands of series."""
        lines = self.admin.text("/metrics", {}).splitlines(keepends=True)
        families = text_string_to_metric_families("".join(line for line in lines if line.startswith(f"{name}{{")))
        return [sample for family in families for sample in family.samples]

    def require_admits(self, policies: Sequence[str], at_least: int) -> None:
        for policy in policies:
            if self.metric("holdfast_decisions_total", policy=policy, verdict="admit") < at_least:
                raise SetupError(f"requests were admitted without policy {policy} being asked")

    def _from_cache(self, deployment: Json) -> Callable[[], bool]:
        def admitted() -> bool:
            before = self.metric("holdfast_cached_checks_total", source="cache")
            self.user.refusal(deployment)
            return self.metric("holdfast_cached_checks_total", source="cache") > before

        return admitted

    def _start(self) -> None:
        cluster = self.cluster
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="holdfast-bench-")))
        self.admin = self.enter_context(closing(connect(str(cluster.kubeconfig))))
        bootstrap.install(self.admin, names.SYSTEM_NAMESPACE)
        self._clear()
        self._delete_all(RUNS)  # not at the end too, since there may be thousands and the cluster may be about to go
        self.callback(self._clear)

        self.user_kubeconfig = cluster.user_kubeconfig(_CLIENT_USER, cluster_role="cluster-admin")
        pair = cluster.apiserver.authority.issue(_CLIENT_USER, _CLIENT_USER)
        self._tls = ssl.create_default_context(cafile=cluster.apiserver.authority.own.certificate)
        self._tls.load_cert_chain(pair.certificate, pair.key)
        self.user = self.new_user()

        kubeconfig = cluster.user_kubeconfig(HOLDFAST_USER, cluster_role="cluster-admin")
        # The last is as in the image.
        self._environment = {"KUBECONFIG": str(kubeconfig), "POD_NAME": "bench", "MALLOC_ARENA_MAX": "1"}
        self.webhook = self._run_holdfast("serve", f"--port={self._port}", f"--metrics-port={self._metrics_port}")
        self.start_controller()

    def _run_holdfast(self, command: str, *flags: str) -> Program:
        arguments = "-m", "webhook", command, "--address=127.0.0.1", *flags, *self._flags
        return self.run(command, sys.executable, *arguments, environment=self._environment)

    def _clear(self) -> None:
        for resource in (POLICIES, WEBHOOK_CONFIGURATIONS):
            self._delete_all(resource)
        for namespace in set(map(namespace_of, self.admin.list(manifests.DEPLOYMENTS, labels="app"))):
            self._delete_all(manifests.DEPLOYMENTS, namespace)

    def _delete_all(self, resource: Resource, namespace: str = "") -> None:
        """A page at a time, because the API server gives a request one minute."""
        while self.admin.request("DELETE", resource.path(namespace), query={"limit": 200}, timeout=60).get("items"):
            pass


def _scrape(port: int, name: str, labels: Mapping[str, str]) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def policy_spec(namespaces: Sequence[str], **fields: object) -> Json:
    """Of a policy on the Deployments in these namespaces."""
    return {"match": {"resources": [{"group": "apps", "kind": "Deployment"}], "namespaces": namespaces}, **fields}
