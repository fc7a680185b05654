"""Fixing the clusters of all of a run's checks when it starts, so that each check sees the same fleet."""

from dataclasses import replace

from webhook.api.run import CheckStatus
from webhook.checks.fleet.entries import with_clusters
from webhook.checks.step import Step
from webhook.policy.compiled import Policy


def with_clusters_fixed(step: Step, policy: Policy) -> Step:
    """A check whose clusters cannot be told now tries again at its turn, and then says why."""
    run = step.run
    for index, status in enumerate(run.status.checks if run.status.started_at is None else ()):
        check = policy.check(run.spec.phase, status.name)
        if check and check.fleet and not status.result.final:
            fixed = with_clusters(check.fleet, replace(step, run=run, status=status))
            if isinstance(fixed, CheckStatus):
                checks = [*run.status.checks[:index], fixed, *run.status.checks[index + 1 :]]
                run = run.replace(status=run.status.replace(checks=checks))
    return replace(step, run=run, status=next(each for each in run.status.checks if each.name == step.status.name))
