"""The processor time that a deploy costs the controller, from finding it to publishing its result."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from bench import after_deploy
from bench.report import Report
from bench.stage import Stage
from hack.host import progress, wait_until
from webhook.api import names
from webhook.kube.resources import CRDS, RUNS
from webhook.meta.objects import Json, dig, labels_of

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
    stage.controller.close()
    with _unvalidated(stage, model):
        stage.create_all(RUNS, (_copy(model, number) for number in adding))
    stage.start_controller()
    after_deploy.deploy(stage, _NAMESPACE, f"first-{adding.stop}")
    stage.controller.wait_until_idle()

    deploys, before = stage.times(80), stage.controller.cpu_seconds()
    for number in range(deploys):
        after_deploy.deploy(stage, _NAMESPACE, f"web-{adding.stop}-{number}")
        time.sleep(_DEPLOY_EVERY)
    return (stage.controller.cpu_seconds() - before) * 1000 / deploys


@contextmanager
def _unvalidated(stage: Stage, model: Json) -> Iterator[None]:
    """With no schema and no status subresource, a finished run takes one cheap write rather than two costly ones."""

    def keeps_status() -> bool:
        return bool(dig(stage.admin.create(RUNS, _copy(model, MANY), dry_run=True), "status", "finishedAt"))

    def serve(versions: list[Json], *, stores_status: bool) -> None:
        stage.admin.patch(CRDS, "", str(RUNS), {"spec": {"versions": versions}})
        wait_until(lambda: keeps_status() == stores_status, "the API server to use the changed CRD")

    (usual,) = dig(stage.admin.get(CRDS, "", str(RUNS)), "spec", "versions")
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    serve([{"name": RUNS.version, "served": True, "storage": True, "schema": anything}], stores_status=True)
    try:
        yield
    finally:
        serve([usual], stores_status=False)


def _copy(model: Json, number: int) -> Json:
    """A passed run of the same policy in the same namespace, for a Deployment that has gone since."""
    key = f"{number:032x}"
    target = model["spec"]["target"] | {"name": f"gone-{number}", "uid": str(uuid.UUID(key))}
    metadata = {"name": f"{key}-1", "labels": labels_of(model) | {names.KEY_LABEL: key}}
    return model | {"metadata": metadata, "spec": model["spec"] | {"key": key, "target": target}}
