"""A release behind one Job, against what a pipeline would do by hand: run that Job, and then install with no gate."""

import statistics
from pathlib import Path

import orjson

from bench import jobs, manifests
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action
from hack import tools
from hack.host import SetupError, run
from webhook.kube.resources import RUNS
from webhook.meta.objects import Json

_KINDS = [{"kind": "ConfigMap"}, {"kind": "ServiceAccount"}, {"group": "apps", "kind": "Deployment"}]
_OF_EACH = 10
_GATED, _UNGATED = jobs.NAMESPACE, "ungated"
_RELEASE = "app.kubernetes.io/instance"


def measure(stage: Stage, report: Report) -> None:
    match: Json = {"resources": _KINDS, "namespaces": [stage.namespace(_GATED)]}
    match["objectSelector"] = {"matchExpressions": [{"key": _RELEASE, "operator": "Exists"}]}
    release = {"name": f"$[[ target.metadata.labels['{_RELEASE}'] ]]", "version": "1"}
    stage.enforce({"release": {"match": match, "release": release, "preDeployChecks": [jobs.CHECK]}})
    jobs.require_denial(stage, _in_release(manifests.deployment(_GATED, name="bad"), "bad"))

    rounds, gated, job, ungated = stage.times(9), [], [], []
    for number in range(rounds):
        delay = number / rounds
        gated.append(jobs.time_alone(stage, _installing(stage, _GATED, number), delay))
        job.append(jobs.time_alone(stage, jobs.running_by_hand(stage), delay))
        ungated.append(jobs.time_alone(stage, _installing(stage, stage.namespace(_UNGATED), number), 0))
    _require_one_run_each(stage, rounds)
    took, job_took, install_took = map(statistics.median, (gated, job, ungated))
    work = f"a release of {len(_KINDS) * _OF_EACH} objects behind one Job, against that Job and the ungated install"
    detail = f"{took:,.0f} ms against {job_took:,.0f} and {install_took:,.0f}"
    report.add(Figure(work, took / (job_took + install_took), 1.25, 1.05, detail))


def _installing(stage: Stage, namespace: str, number: int) -> Action:
    name = f"{stage.folder.name.replace('_', '-')}-{number}"  # a cluster that is kept may have earlier releases
    command = tools.path("helm"), "install", name, _chart(stage.folder / f"{namespace}-{number}", name, namespace)
    return lambda: run([*command, f"--namespace={namespace}", f"--kubeconfig={stage.user_kubeconfig}"])


def _chart(folder: Path, release: str, namespace: str) -> Path:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_bytes(orjson.dumps({"apiVersion": "v2", "name": "shop", "version": "1.0.0"}))
    for name in (f"{release}-{number}" for number in range(_OF_EACH)):
        plain = (
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} for kind in ("ConfigMap", "ServiceAccount")
        )
        for obj in (*plain, manifests.deployment(namespace, name=name)):
            text = orjson.dumps(_in_release(obj, release), option=orjson.OPT_INDENT_2)  # Helm would take }} for its own
            (folder / "templates" / f"{obj['kind']}-{name}.yaml").write_bytes(text)
    return folder


def _in_release(obj: Json, release: str) -> Json:
    labels = obj["metadata"].get("labels", {}) | {_RELEASE: release}
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


def _require_one_run_each(stage: Stage, rounds: int) -> None:
    admitted = sorted(len(run["spec"].get("members", ())) for run in stage.admin.list(RUNS))
    if admitted != [0, *[len(_KINDS) * _OF_EACH] * rounds]:
        raise SetupError(
            f"each release should have one run, which admits all its members. The runs admitted {admitted}"
        )
