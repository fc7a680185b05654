"""A selection in many clusters, against the same reads made side by side. One API server plays every cluster."""

import base64
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http import HTTPStatus

from bench import manifests
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action, interleave
from hack.host import wait_until
from webhook.kube.config import connect_remote
from webhook.kube.resources import CRDS, SECRETS, Resource
from webhook.meta.objects import Json

_FEW, _MANY = 25, 100
_OBJECTS = 1
_MUST, _AIM = 2, 1.5
_MUST_GROW = 1.5  # room for noise: quadratic growth would be 5
_NAMED_IN_FULL = 16
_INVENTORY = "fleet-inventory"
_CLUSTERS = Resource("cluster.x-k8s.io", "v1", "clusters", "Cluster")


def measure(stage: Stage, report: Report) -> None:
    stage.stock(_OBJECTS)
    kubeconfig = stage.cluster.user_kubeconfig("bench-fleet", cluster_role="cluster-admin").read_bytes()
    _register(stage, kubeconfig)

    # The first takes what any fleet costs, whatever its size.
    threads, memory = {}, {}
    for count in (1, _FEW, _MANY):
        deploy = _gate(stage, count)
        threads[count], memory[count] = _most_threads(stage, deploy), stage.webhook.memory().peak_rss
    work = f"the threads that {_MANY} clusters add to the webhook, against their number"
    report.add(Figure(work, (threads[_MANY] - threads[1]) / _MANY, _MUST_GROW, 1, _by_size(threads, "threads")))
    early, late = ((memory[high] - memory[low]) / (high - low) for low, high in ((1, _FEW), (_FEW, _MANY)))
    work = f"the memory that a cluster adds past {_FEW} clusters, against up to {_FEW}"
    report.add(Figure(work, late / early, _MUST_GROW, 1, _by_size(memory, "MiB")))

    clients = [stage.enter_context(closing(connect_remote(kubeconfig))) for _ in range(_MANY)]
    pool, stock = stage.enter_context(ThreadPoolExecutor(_MANY)), f"{manifests.STOCK}-{_OBJECTS}"

    def read_all() -> None:
        list(pool.map(lambda client: client.list(manifests.TEMPLATES, stock), clients))

    rounds = stage.times(30)
    by_cluster_api = _gate(stage, _MANY, "ClusterAPI")
    timings = interleave({"gate": deploy, "Cluster API": by_cluster_api, "reads": read_all}, rounds)
    work = f"a selection in {_MANY} clusters, against the same reads side by side"
    report.ratio(work, timings["gate"].p50, timings["reads"].p50, _MUST, _AIM)
    work = f"the same in {_MANY} Cluster API clusters, each of which takes a read of its Secret too"
    report.ratio(work, timings["Cluster API"].p50, timings["reads"].p50, aim=_MUST)
    stage.require_admits([f"secret-{_MANY}", f"clusterapi-{_MANY}"], rounds)


def _register(stage: Stage, kubeconfig: bytes) -> None:
    """Each cluster as a Secret, and as a Cluster API Cluster that has this Secret."""
    namespace, data = stage.namespace(_INVENTORY), {"value": base64.b64encode(kubeconfig).decode()}
    stage.admin.request("DELETE", SECRETS.path(namespace), timeout=120)
    definition = manifests.widget_definition()
    definition["metadata"]["name"] = str(_CLUSTERS)
    definition["spec"] |= {"group": _CLUSTERS.group, "names": {"kind": _CLUSTERS.kind, "plural": _CLUSTERS.plural}}
    stage.admin.apply(CRDS, definition)
    stage.callback(stage.admin.delete, CRDS, "", str(_CLUSTERS))
    wait_until(lambda: stage.user.send("GET", _CLUSTERS.path(namespace))[0] == HTTPStatus.OK, "the CRD to be served")

    def metadata(number: int, suffix: str = "") -> Json:
        labels = {f"of-{size}": "" for size in (1, _FEW, _MANY) if number < size}
        return {"metadata": {"namespace": namespace, "name": f"c{number}{suffix}", "labels": labels}}

    kind = {"apiVersion": _CLUSTERS.api_version, "kind": _CLUSTERS.kind}
    stage.create_all(SECRETS, (metadata(number, "-kubeconfig") | {"data": data} for number in range(_MANY)))
    stage.create_all(_CLUSTERS, (metadata(number) | kind for number in range(_MANY)))


def _gate(stage: Stage, count: int, source: str = "Secret") -> Action:
    """A deploy past a check in that many clusters, which has been seen to deny in all of them."""
    name = stage.namespace(f"{source.lower()}-{count}")
    labels = [{"key": f"of-{count}", "operator": "Exists"}]
    selector = {"source": source, "namespace": _INVENTORY, "matchExpressions": labels}
    stage.add_policies({name: manifests.selecting_check(_OBJECTS) | {"clusterSelector": selector}})
    deployment = manifests.deployment(name)
    stage.mark_stock(_OBJECTS, "no")
    all_fail = f"and {count - _NAMED_IN_FULL} more" if count > _NAMED_IN_FULL else manifests.NOT_READY
    wait_until(lambda: all_fail in stage.user.refusal(deployment), f"policy {name} to deny in every cluster")
    stage.mark_stock(_OBJECTS, "yes")
    return stage.user.deploying(deployment)


def _most_threads(stage: Stage, deploy: Action) -> int:
    """Of the webhook, while it decides."""
    with ThreadPoolExecutor(1) as pool:
        deploying = pool.submit(lambda: [deploy() for _ in range(stage.times(20))])
        samples = [stage.webhook.threads()]
        while not deploying.done():
            samples.append(stage.webhook.threads())
        deploying.result()
    return max(samples)


def _by_size(figures: Mapping[int, float], unit: str) -> str:
    return ", ".join(f"{figure:.0f} {unit} with {count}" for count, figure in figures.items())
