"""The controller's processor time with many policies of every sort in force, and nobody deploying."""

import time

from bench import after_deploy, jobs, manifests
from bench.report import Figure, Report
from bench.stage import Stage, policy_spec
from hack.host import progress
from webhook.meta.objects import Json

FEW, MANY = 50, 500
_STOCK = 10
# A new controller rotates the token, and retires the old one ten seconds after every configuration has the new.
_SETTLE = 15


def measure(stage: Stage, report: Report) -> None:
    stage.stock(_STOCK)
    few, many = (_share_of_a_core(stage, adding) for adding in (range(FEW), range(FEW, MANY)))
    work = f"the controller's CPU at rest with {MANY} policies, against {FEW}"
    report.add(Figure(work, many / few, 3, 1.5, f"{many:.1%} of a core against {few:.1%}"))


def _share_of_a_core(stage: Stage, adding: range) -> float:
    progress(f"Registering {len(adding)} policies")
    stage.enforce({f"resting-{number}": _spec(number) for number in adding})
    time.sleep(_SETTLE)
    seconds, before = stage.times(40), stage.controller.cpu_seconds()
    time.sleep(seconds)
    return (stage.controller.cpu_seconds() - before) / seconds


def _spec(number: int) -> Json:
    """In turn: a rule on the target, a live selection, a Job, and a check after the deploy. Each has its namespace."""
    namespaces = [f"resting-{number}"]
    checks = manifests.CEL_CHECK, manifests.selecting_check(_STOCK), jobs.CHECK
    specs = [
        *(policy_spec(namespaces, preDeployChecks=[check]) for check in checks),
        after_deploy.validating(namespaces),
    ]
    return specs[number % len(specs)]
