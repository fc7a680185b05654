"""What the controller keeps open to find deploys in many namespaces."""

import time
from dataclasses import dataclass

from bench import after_deploy
from bench.report import Figure, Report
from bench.stage import Stage
from webhook.kube.resources import POLICIES

FEW, MANY = 20, 2000
# A policy can name 256.
_IN_A_POLICY = 250


@dataclass(frozen=True)
class Held:
    threads: int
    watches: int
    memory: float


def measure(stage: Stage, report: Report) -> None:
    few, many = _following(stage, FEW), _following(stage, MANY)
    memory = f"{many.memory:.0f} MiB against {few.memory:.0f}"
    for what, after, before in (("threads", many.threads, few.threads), ("watches", many.watches, few.watches)):
        work = f"the controller's {what} with validateHealths over {MANY:,} namespaces, against {FEW}"
        report.add(Figure(work, after / before, 1.5, 1, f"{after} against {before}; {memory}"))


def _following(stage: Stage, count: int) -> Held:
    """Only the last namespace of each policy exists, for a deploy that it must find. A watch needs no namespace."""
    namespaces = [f"followed-{count}-{at}" for at in range(count)]
    shares = [namespaces[start : start + _IN_A_POLICY] for start in range(0, count, _IN_A_POLICY)]
    stage.enforce({share[0]: after_deploy.validating(share) for share in shares})
    for share in shares:
        after_deploy.deploy(stage, stage.namespace(share[-1]))
    stage.controller.wait_until_idle()
    threads, memory, watches = stage.controller.threads(), stage.controller.memory().resident, _watches(stage)

    # The API server does not say whose a watch is. The controller's are those that end with it.
    stage.controller.close()
    time.sleep(2)
    watches -= _watches(stage)
    stage.admin.request("DELETE", POLICIES.path())
    stage.start_controller()
    return Held(threads, watches, memory)


def _watches(stage: Stage) -> int:
    samples = stage.apiserver_samples("apiserver_longrunning_requests")
    return sum(int(sample.value) for sample in samples if sample.labels["verb"] == "WATCH")
