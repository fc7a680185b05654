"""A Job gate, against what a pipeline would do by hand: create the same Job, and watch until it is Complete."""

import statistics
import time
from collections.abc import Callable

import orjson

from bench import manifests
from bench.report import Report
from bench.stage import Stage
from bench.timing import Action
from hack.cluster import BUSYBOX
from hack.host import SetupError, wait_until
from webhook.kube.resources import JOBS, PODS, RUNS
from webhook.meta.objects import Json, find_condition, name_of

NAMESPACE = "job"
# It fails for the Deployment named bad, so that the gate can be seen to deny.
_SCRIPT = 'test "$HOLDFAST_TARGET_NAME" != bad'
POD: Json = {"containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", _SCRIPT]}]}
CHECK: Json = {"name": "job", "jobCheck": {"pod": POD}}


def measure(stage: Stage, report: Report) -> None:
    add_gate(stage)
    rounds, gated, by_hand = stage.times(9), [], []
    for number in range(rounds):
        deployment = manifests.deployment(NAMESPACE, name=f"web-{number}")
        gated.append(time_alone(stage, stage.user.deploying(deployment, dry_run=False), number / rounds))
        by_hand.append(time_alone(stage, running_by_hand(stage), number / rounds))
    if len(stage.admin.list(RUNS)) != rounds + 1:
        raise SetupError("some deploys did not get a run of their own")
    work = "a Job gate, against creating the same Job and waiting for it"
    report.ratio(work, statistics.median(gated), statistics.median(by_hand), 1.1, 1)


def add_gate(stage: Stage) -> None:
    stage.add_policies({stage.namespace(NAMESPACE): CHECK})
    require_denial(stage, manifests.deployment(NAMESPACE, name="bad"))


def require_denial(stage: Stage, deployment: Json) -> None:
    if "exited 1" not in stage.user.refusal(deployment, dry_run=False):
        raise SetupError("a Job that failed did not deny")


def time_alone(stage: Stage, action: Action, delay: float) -> float:
    """The kubelet looks at containers once a second, so `delay` spreads the starts over that second."""
    stage.admin.request("DELETE", JOBS.path(NAMESPACE), {"propagationPolicy": "Background"})
    wait_until(lambda: not stage.admin.list(PODS, NAMESPACE), "the last Job's Pod to go")
    time.sleep(delay)
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def running_by_hand(stage: Stage) -> Callable[[], None]:
    spec = {"backoffLimit": 0, "template": {"spec": POD | {"restartPolicy": "Never"}}}

    def run() -> None:
        job = stage.admin.create(JOBS, {"metadata": {"generateName": "by-hand-", "namespace": NAMESPACE}, "spec": spec})
        query = {"watch": "true", "fieldSelector": f"metadata.name={name_of(job)}", "timeoutSeconds": 120}
        with stage.admin.stream(JOBS.path(NAMESPACE), query, 125) as events:
            if not any(find_condition(orjson.loads(line)["object"], "Complete") for line in events):
                raise SetupError("the Job did not complete")

    return run
