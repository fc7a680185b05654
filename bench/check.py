"""`holdfast check` against `kyverno apply`: the same CEL rule on the same files, with no cluster."""

import resource
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from bench import manifests
from bench.report import Report
from bench.stage import Stage
from hack import ROOT, tools
from hack.host import SetupError
from webhook.meta.objects import Json

_KYVERNO = tools.Bundle("kyverno", ("kyverno-cli",), ())
# For each number of manifests: what the ratio must reach, its aim, and how often it is measured.
_CASES = {1: (0.9, 0.4, 15), 1000: (0.2, 0.1, 3)}
_NAMESPACE = "shop"


def measure(stage: Stage, report: Report) -> None:
    _KYVERNO.install()
    ours = _write(stage.folder / "policy.yaml", manifests.policy(manifests.DEPLOYMENTS, manifests.CEL_CHECK))
    theirs = _write(stage.folder / "kyverno.yaml", _kyverno_policy())
    state = _write(
        stage.folder / "state.yaml", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}}
    )
    for count, (must, aim, rounds) in _CASES.items():
        # Every tenth one fails, starting with the first.
        found = (manifests.deployment(_NAMESPACE, name=f"web-{at}", replicas=11 - at % 10) for at in range(count))
        files, failing = _write(stage.folder / "manifests.yaml", *found), len(range(0, count, 10))
        check = (sys.executable, "-m", "webhook", "check", "-f", files, "-p", ours, "--state", state)
        apply = (_KYVERNO.prefix / "bin/kyverno", "apply", theirs, "--resource", files)
        pairs = [[_cpu_milliseconds(each, failing) for each in (check, apply)] for _ in range(1 + stage.times(rounds))]
        holdfast, kyverno = map(statistics.median, zip(*pairs[1:], strict=True))
        work = f"the CPU of `holdfast check` on {count:,} manifest{'s' * (count > 1)}, against `kyverno apply`"
        report.ratio(work, holdfast, kyverno, must, aim)


def _cpu_milliseconds(command: Sequence[str | Path], failing: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if (done.returncode, done.stdout.count(manifests.TOO_MANY)) != (1, failing):
        raise SetupError(f"{command[0]} did not refuse {failing} manifests: {(done.stdout + done.stderr)[-500:]}")
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def _kyverno_policy() -> Json:
    (required,) = manifests.CEL_CHECK["require"]
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE"]}
    spec = {
        "validationActions": ["Deny"],
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": required["rule"].replace("target", "object"), "message": required["message"]}],
    }
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "cel"},
        "spec": spec,
    }


def _write(path: Path, *objects: Json) -> Path:
    path.write_text(yaml.dump_all(objects, Dumper=_WithoutAliases))
    return path


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True
