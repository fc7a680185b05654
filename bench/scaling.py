"""Ten times the work must take no more than ten times the time or the memory, and idle policies and runs nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from bench import jobs, manifests, peers
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action, interleave
from hack.host import wait_until
from webhook.api import names
from webhook.kube.resources import RUNS
from webhook.meta.objects import Json, dig


@dataclass(frozen=True)
class Cost:
    milliseconds: float
    floor: float
    webhook: float
    controller: float
    """Both programs' memory, in MiB."""


def measure(stage: Stage, report: Report) -> None:
    cel, floor = stage.gate("cel", manifests.CEL_CHECK), peers.floor(stage)

    def cost(action: Action, rounds: int, beside: Action = floor) -> Cost:
        timings = interleave({"it": action, "floor": beside}, stage.times(rounds))
        return Cost(
            timings["it"].p50, timings["floor"].p50, stage.webhook.memory().resident, stage.controller.memory().resident
        )

    def compare(work: str, usual: Cost, tenfold: Cost) -> None:
        detail = (
            f"{usual.milliseconds:,.1f} to {tenfold.milliseconds:,.1f} ms (the floor {usual.floor:,.1f} to "
            f"{tenfold.floor:,.1f}); webhook {usual.webhook:.0f} to {tenfold.webhook:.0f} MiB, "
            f"controller {usual.controller:.0f} to {tenfold.controller:.0f}"
        )
        report.add(Figure(work, tenfold.milliseconds / usual.milliseconds, 10, None, detail))

    def large(kilobytes: int) -> Cost:
        targets = [manifests.deployment(name, kilobytes=kilobytes) for name in ("cel", "floor")]
        return cost(stage.user.deploying(targets[0]), 15, stage.user.deploying(targets[1]))

    compare("a target of 150 KB, then 1.5 MB", large(150), large(1500))
    for cached, sizes, rounds in ((False, (100, 1000), 20), (True, (1000, 10_000), 200)):
        costs = [cost(stage.selecting_gate(size, cached=cached), rounds) for size in sizes]
        compare(f"{sizes[0]:,} {'cached' if cached else 'live'} objects, then {sizes[1]:,}", *costs)

    store = _run_store(stage)
    compare("200 stored runs, then 2,000: a deploy that reads its run", *(cost(store(n), 60) for n in (200, 2000)))

    alone = cost(cel, 600)
    stage.add_policies({f"other-{number}": manifests.CEL_CHECK for number in range(20)})
    among_20 = cost(cel, 200)
    stage.add_policies({f"other-{number}": manifests.CEL_CHECK for number in range(20, 200)})
    among_200 = cost(cel, 600)
    compare("20 other policies, then 200", among_20, among_200)
    # The floor is slowed by the same 200 configurations, so what it gains is the API server's own share.
    net = among_200.milliseconds - (among_200.floor - alone.floor)
    report.ratio("with 200 other policies against none, less the API server's share", net, alone.milliseconds, 1.1, 1)


def _run_store(stage: Stage) -> Callable[[int], Action]:
    """Passes one real run. The function copies it until there are so many, and gives a deploy that the pass serves."""
    stage.add_policies({stage.namespace(jobs.NAMESPACE): jobs.CHECK})
    deployment = manifests.deployment(jobs.NAMESPACE)
    stage.user.deploying(deployment, dry_run=False)()
    (model,) = stage.admin.list(RUNS)

    def copy(number: int) -> Json:
        key = f"{number:032x}"
        metadata = {"name": f"{key}-1", "labels": model["metadata"]["labels"] | {names.KEY_LABEL: key}}
        # Revoked, so that the controller finishes it without a Job.
        spec = model["spec"] | {"key": key, "revoked": True}
        return {"apiVersion": model["apiVersion"], "kind": model["kind"], "metadata": metadata, "spec": spec}

    def stored() -> list[Json]:
        return [run for page in stage.admin.pages(RUNS, timeout=120) for run in page["items"]]

    def deploy_again() -> None:
        stage.user.conflicting(deployment)

    def store(count: int) -> Action:
        stage.create_all(RUNS, map(copy, range(len(stored()), count)))
        wait_until(lambda: all(dig(run, "status", "finishedAt") for run in stored()), "runs to end", 600, interval=5)
        return deploy_again

    return store
