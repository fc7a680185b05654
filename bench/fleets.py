"""A selection in many clusters, against the same reads made side by side. One API server plays every cluster."""

import base64
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench import manifests
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action, interleave
from hack.host import wait_until
from webhook.kube.config import connect_remote
from webhook.kube.resources import SECRETS

_FEW, _MANY = 25, 100
_OBJECTS = 1
_MUST, _AIM = 2, 1.5
_MUST_GROW = 1.5  # room for noise: quadratic growth would be 5
_NAMED_IN_FULL = 16
_INVENTORY = "fleet-inventory"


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
    timings = interleave({"gate": deploy, "reads": read_all}, rounds)
    work = f"a selection in {_MANY} clusters, against the same reads side by side"
    report.ratio(work, timings["gate"].p50, timings["reads"].p50, _MUST, _AIM)
    stage.require_admits([f"fleet-{_MANY}"], rounds)


def _register(stage: Stage, kubeconfig: bytes) -> None:
    namespace, data = stage.namespace(_INVENTORY), {"kubeconfig": base64.b64encode(kubeconfig).decode()}
    stage.admin.request("DELETE", SECRETS.path(namespace), timeout=120)
    about = (
        {
            "namespace": namespace,
            "name": f"c{at}",
            "labels": {f"of-{size}": "" for size in (1, _FEW, _MANY) if at < size},
        }
        for at in range(_MANY)
    )
    stage.create_all(SECRETS, ({"metadata": metadata, "data": data} for metadata in about))


def _gate(stage: Stage, count: int) -> Action:
    """A deploy past a check in that many clusters, which has been seen to deny for the last of them."""
    name = stage.namespace(f"fleet-{count}")
    selector = {"namespace": _INVENTORY, "matchExpressions": [{"key": f"of-{count}", "operator": "Exists"}]}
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
