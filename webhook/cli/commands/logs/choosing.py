"""Which run and check `logs` is asked about."""

from collections.abc import Sequence

from webhook.api.run import CheckStatus, GateRun
from webhook.cli import targets
from webhook.cli.policies import list_policies
from webhook.cli.releases import is_run_of, memberships
from webhook.cli.session import CommandError, Session, nearest


def choose_run(session: Session, words: Sequence[str], check: str | None, *, follow: bool) -> GateRun:
    named = targets.run_or_object(session, words)
    if isinstance(named, str):
        runs = [targets.read_run(session, named)]
    else:
        every_run = session.runs(named.own_namespace)
        releases = memberships(session, named, list_policies(session, named.own_namespace), every_run)
        known = [membership for membership in releases if membership.release]
        runs = [run for run in every_run if is_run_of(run, named, known)]
        runs = runs or [run for run in every_run if any(membership.shares(run) for membership in releases)]
        if not runs:
            raise CommandError(f"{named} has no runs, so no Job has run for it lately. Check its name and -n")
    return run_to_show(runs, check, follow=follow)


def run_to_show(runs: Sequence[GateRun], check: str | None, *, follow: bool) -> GateRun:
    """The newest run that has had a Job or, with `follow`, may yet start one. `runs` are oldest first."""
    having = [run for run in runs if check in (None, *(status.name for status in run.check_statuses))]
    if check and not having:
        known = [status.name for run in runs for status in run.check_statuses]
        raise CommandError(f"there is no check {check!r} to show{nearest(check, known)}")
    with_job = [run for run in having if with_jobs(run, check) or (follow and not run.status.result.final)]
    return (with_job or having)[-1]


def with_jobs(run: GateRun, check: str | None) -> list[CheckStatus]:
    """The checks that have started a Job, here or in the run that they inherit from."""
    started = (status for status in run.check_statuses if status.tries and not _has_resources(status))
    return [status for status in started if check in (None, status.name)]


def _has_resources(status: CheckStatus) -> bool:
    return any(each.resource for each in (status, *status.clusters))
