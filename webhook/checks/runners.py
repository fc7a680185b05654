"""What takes each kind of check through a run."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from webhook.api.run import CheckStatus, GateRun
from webhook.checks.approval.check import ApprovalCheck
from webhook.checks.approval.runner import ApprovalRunner
from webhook.checks.approval.stand_in import ApprovalStandIn
from webhook.checks.check import CompiledCheck, Fault, Probe, Runner, Services, StandIns
from webhook.checks.fleet.places import Places
from webhook.checks.fleet.runner import FleetRunner
from webhook.checks.fleet.threads import Background
from webhook.checks.http.check import CompiledHttpCheck
from webhook.checks.http.runner import HttpRunner
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.job.runner import JobRunner
from webhook.checks.judged import JudgedStandIn
from webhook.checks.objects.check import ObjectCheck
from webhook.checks.objects.runner import ObjectRunner
from webhook.checks.queue import JobQueue
from webhook.checks.resource.check import CompiledResourceCheck
from webhook.checks.resource.runner import ResourceRunner
from webhook.checks.stand_in import StatedOutcome
from webhook.checks.step import Progress, Step, soonest
from webhook.checks.window.check import WindowCheck, WindowRunner
from webhook.kube.clusters import RemoteCluster
from webhook.kube.reader import Connection, LiveReader


@dataclass(frozen=True, slots=True)
class _Kind:
    check: type[CompiledCheck]
    runner: Callable[[Services], Runner[Any]]
    stand_in: Callable[[StandIns], Runner[Any]]
    """Takes the runner's place offline."""
    elsewhere: Callable[[Services, Connection], Runner[Any]] | None = None
    """For a kind that creates something: its runner for another cluster."""


_KINDS = (
    _Kind(ApprovalCheck, ApprovalRunner.in_cluster, ApprovalStandIn),
    _Kind(CompiledJobCheck, JobRunner.in_cluster, StatedOutcome, JobRunner.elsewhere),
    _Kind(CompiledResourceCheck, ResourceRunner.in_cluster, StatedOutcome, ResourceRunner.elsewhere),
    _Kind(CompiledHttpCheck, lambda _: HttpRunner(), lambda _: JudgedStandIn()),
    _Kind(WindowCheck, lambda _: WindowRunner(), lambda _: WindowRunner()),
    _Kind(ObjectCheck, lambda services: ObjectRunner(Background(services.wake_run)), lambda _: JudgedStandIn()),
)


class Runners(Runner[CompiledCheck]):
    """A runner for each kind, used as one."""

    def __init__(self, runners: Mapping[type[CompiledCheck], Runner[Any]], fleet: FleetRunner | None = None) -> None:
        self._runners = runners
        self._fleet = fleet
        self._all = [*runners.values(), *filter(None, [fleet])]

    @classmethod
    def in_cluster(cls, services: Services) -> Self:
        reader = LiveReader(services.client)

        def reach(cluster: RemoteCluster) -> Runners:
            there = reader.reach(cluster)
            return cls({kind.check: kind.elsewhere(services, there) for kind in _KINDS if kind.elsewhere})

        fleet = FleetRunner(reach, Places(services.queue.another), Background(services.wake_run))
        return cls({kind.check: kind.runner(services) for kind in _KINDS}, fleet)

    @classmethod
    def offline(cls, stand_ins: StandIns) -> Self:
        fleet = FleetRunner(
            lambda cluster: StatedOutcome(stand_ins, cluster.name),
            Places(lambda: JobQueue(sys.maxsize, lambda _: None)),
            Background(lambda _: None, spawn=lambda work: work()),
        )
        return cls({kind.check: kind.stand_in(stand_ins) for kind in _KINDS}, fleet)

    def advance(self, check: CompiledCheck, step: Step) -> Progress[CheckStatus]:
        return self._runner_for(check).advance(check, step)

    def preflight(self, check: CompiledCheck, probe: Probe) -> Iterator[Fault]:
        return self._runner_for(check).preflight(check, probe)

    def _runner_for(self, check: CompiledCheck) -> Runner[Any]:
        return self._fleet if self._fleet and check.fleet and check.remembered else self._runners[type(check)]

    def clean_up(self, run: GateRun, status: CheckStatus, now: datetime, *, keep: bool) -> Progress[CheckStatus]:
        """Every runner is asked, because the check may be gone from its policy."""
        delay = None
        for runner in self._all:
            progress = runner.clean_up(run, status, now, keep=keep)
            status, delay = progress.status, soonest(delay, progress.requeue_after)
        return Progress(status, delay)

    def start(self, runs: list[GateRun]) -> None:
        for runner in self._all:
            runner.start(runs)

    def prune(self, runs: list[GateRun]) -> None:
        for runner in self._all:
            runner.prune(runs)

    def saved(self, before: GateRun, after: GateRun) -> None:
        for runner in self._all:
            runner.saved(before, after)

    def release(self, run_name: str) -> None:
        for runner in self._all:
            runner.release(run_name)
