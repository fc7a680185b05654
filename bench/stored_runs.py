"""The processor time that a deploy costs the controller, from finding it to publishing its result."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from bench import after_deploy
from bench.report import Report
from bench.stage import Stage
from hack.host import progress
from webhook.api import names
from webhook.kube.resources import RUNS
from webhook.meta.objects import Json, labels_of

FEW, MANY = 500, 5000
_NAMESPACE = "stored"
# Apart, so that no work is shared between deploys that would not be on an ordinary day.
_DEPLOY_EVERY = 0.5


def measure(stage: Stage, report: Report) -> None:
    stage.enforce({_NAMESPACE: after_deploy.validating([stage.namespace(_NAMESPACE)])})
    model = after_deploy.deploy(stage, _NAMESPACE)
    few, many = (_cost(stage, model, adding) for adding in (range(FEW), range(FEW, MANY)))
    report.ratio(f"a deploy's cost to the controller with {MANY:,} stored runs, against {FEW}", many, few, 1.5, 1)


def _cost(stage: Stage, model: Json, adding: range) -> float:
    """Milliseconds of CPU for each deploy. What the controller does meanwhile, such as pruning, is in it."""
    progress(f"Storing {len(adding):,} runs")
    stage.controller.close()  # it would start on each run before its status is there
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: _store_copy(stage, model, number), adding))
    stage.start_controller()
    after_deploy.deploy(stage, _NAMESPACE, f"first-{adding.stop}")
    stage.controller.wait_until_idle()

    deploys, before = stage.times(80), stage.controller.cpu_seconds()
    for number in range(deploys):
        after_deploy.deploy(stage, _NAMESPACE, f"web-{adding.stop}-{number}")
        time.sleep(_DEPLOY_EVERY)
    return (stage.controller.cpu_seconds() - before) * 1000 / deploys


def _store_copy(stage: Stage, model: Json, number: int) -> None:
    """A passed run of the same policy in the same namespace, for a Deployment that has gone since."""
    key = f"{number:032x}"
    target = model["spec"]["target"] | {"name": f"gone-{number}", "uid": str(uuid.UUID(key))}
    metadata = {"name": f"{key}-1", "labels": labels_of(model) | {names.KEY_LABEL: key}}
    run = stage.admin.create(
        RUNS, model | {"metadata": metadata, "spec": model["spec"] | {"key": key, "target": target}}
    )
    stage.admin.replace(RUNS, run | {"status": model["status"]}, "status")
