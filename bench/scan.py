"""`holdfast scan` over a large namespace, against fetching the same objects with kubectl."""

import os
import subprocess
import sys

import orjson

from bench import manifests
from bench.report import Report
from bench.stage import Stage
from bench.timing import interleave
from hack import ROOT, tools
from hack.host import SetupError

COUNT = 10_000
_MUST, _AIM = 3, 1
# A tenth of the objects fail.
_RULE = "target.template.spec.containers.all(c, !c.image.contains('7:'))"


def measure(stage: Stage, report: Report) -> None:
    stage.stock(COUNT)
    namespace, policy = f"{manifests.STOCK}-{COUNT}", stage.folder / "policy.json"
    check = {"name": "images", "require": [{"rule": _RULE}]}
    policy.write_bytes(orjson.dumps(manifests.policy(manifests.TEMPLATES, check)))

    def run(*command: object) -> bytes:
        environment = os.environ | {"KUBECONFIG": str(stage.cluster.kubeconfig)}
        words = [*map(str, command), "--namespace", namespace, "-o", "json"]
        done = subprocess.run(words, capture_output=True, cwd=ROOT, env=environment, check=False)
        if done.stderr:
            raise SetupError(done.stderr.decode())
        return done.stdout

    def scan() -> None:
        found = orjson.loads(run(sys.executable, "-m", "webhook", "scan", "-p", policy))
        if (found["objects"], found["denied"]) != (COUNT, COUNT // 10):
            raise SetupError(f"the scan denied {found['denied']} of {found['objects']} objects")

    kubectl = tools.path("kubectl")
    timings = interleave({"scan": scan, "get": lambda: run(kubectl, "get", manifests.TEMPLATES)}, stage.times(3))
    work = f"`holdfast scan` of {COUNT:,} objects, against `kubectl get -o json`"
    report.ratio(work, timings["scan"].p50, timings["get"].p50, _MUST, _AIM)
