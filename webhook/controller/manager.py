"""Wiring: which change wakes which reconciler."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Target
from webhook.checks.check import Services
from webhook.checks.context import Environment
from webhook.checks.queue import JobQueue
from webhook.checks.runners import Runners
from webhook.controller.credentials.reconciler import CredentialsReconciler
from webhook.controller.deploys.reconciler import DeployKey, DeployReconciler
from webhook.controller.notifications.governance import GovernanceNotifier, Task
from webhook.controller.notifications.runs import RunNotifier
from webhook.controller.policies import configuration, disable
from webhook.controller.policies.failures import RecentFailures
from webhook.controller.policies.kinds import DiscoveredKinds
from webhook.controller.policies.preflight import Preflight
from webhook.controller.policies.reconciler import PolicyReconciler
from webhook.controller.policies.registration import WebhookConfigurations
from webhook.controller.results.reconciler import ResultReconciler
from webhook.controller.results.store import ResultKey
from webhook.controller.runs.pruning import prunable
from webhook.controller.runs.reconciler import RunReconciler
from webhook.controller.runs.reports import RunReporter
from webhook.controller.runs.store import RunStore
from webhook.controller.runs.waiting import approval_waits
from webhook.controller.runs.watches import Watches
from webhook.controller.settings import ControllerSettings
from webhook.controller.workqueue import Reconcile, WorkQueue
from webhook.kube.errors import ReadError
from webhook.kube.informer import Informer
from webhook.kube.reader import LiveReader
from webhook.meta.clock import system_clock
from webhook.meta.objects import Json, dig, find_condition, name_of
from webhook.policy.store import PolicyStore, StoredPolicy
from webhook.policy.waiver_store import WaiverStore
from webhook.reporting import metrics
from webhook.reporting.notifications.destinations import destination_of
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.notifier import Notifier
from webhook.reporting.notifications.sender import Sender
from webhook.reporting.recorder import EventRecorder
from webhook.runs.machine import RunMachine

log = logging.getLogger(__name__)

_WORKERS_FOR_A_POLICY = 6
_PRUNE_EVERY, _PRUNE_AFTER = 60.0, 2.0
_RUNS_LOOKED_AT_PER_SECOND = 200
# Changes come in bursts, and one look sees them all.
_DEBOUNCE = 0.05
_STOP_WITHIN = 5.0


class Manager:
    def __init__(
        self, settings: ControllerSettings, reader: LiveReader, environment: Environment, leading: Callable[[], bool]
    ) -> None:
        client, clock = reader.local.client, system_clock
        self._settings = settings
        self._reader = reader
        self._events = EventRecorder(client, names.CONTROLLER)
        self._policies = policies = PolicyStore(client, settings.system_namespace, settings.teams)
        self._runs = runs = RunStore(client)
        self._waivers = waivers = WaiverStore(client, self._wake_waiting_runs)
        # Each policy has workers of its own, so that one with a hung source delays no other. A team has one set.
        self._policy_queue = WorkQueue[PolicyRef]("policy", 1, leading, group_of=lambda ref: ref.owner)
        self._preflight_queue = WorkQueue[PolicyRef]("preflight", 1, leading, group_of=lambda ref: ref.owner)
        self._run_queue = WorkQueue[str]("run", _WORKERS_FOR_A_POLICY, leading, group_of=self._group_of_run)
        self._credentials_queue = WorkQueue[str]("endpoint", 2, leading)  # the name is a released metric label
        self._deploy_queue = WorkQueue[DeployKey]("deploy", 1, leading, group_of=lambda key: key.policy.owner)
        self._prune_queue = WorkQueue[str]("prune", 1, leading)
        self._result_queue = WorkQueue[ResultKey]("result", 1, leading, group_of=lambda key: key.namespace)
        self._unsent_queue = WorkQueue[str]("unsent", 1, leading, group_of=self._group_of_run)
        self._governance_queue = WorkQueue[Task]("governance", 1, leading)
        self._notifier = notifier = Notifier(
            send=Sender(reader, settings.teams.allows).send,
            record=destination_of(settings.record, settings.system_namespace),
            policy_of=policies.cached,
            events=self._events,
        )
        self._run_notifier = RunNotifier(
            client, notifier=notifier, runs=runs, policies=policies, enqueue=self._unsent_queue.add, clock=clock
        )
        notes = Notes(client, settings.system_namespace, clock)
        governance = GovernanceNotifier(
            client, notifier=notifier, notes=notes, enqueue=self._governance_queue.add, clock=clock
        )
        services = Services(
            client=client,
            queue=JobQueue(settings.max_jobs, self._run_queue.add),
            wake_run=self._run_queue.add,
            wake_preflight=self._preflight_queue.add,
        )
        self._runners = runners = Runners.in_cluster(services)
        configurations = WebhookConfigurations(client)
        self._credentials = credentials = CredentialsReconciler(
            client, settings=settings, configurations=configurations, changed=self._wake_policies, clock=clock
        )
        self._deploys = deploys = DeployReconciler(
            reader.local,
            runs=runs,
            environment=environment,
            enqueue=self._on_deploy,
            clock=clock,
            wake_policy=self._policy_queue.add,
        )
        self._results = results = ResultReconciler(
            client, runs=runs, policies=policies, deploys=deploys, enqueue=self._result_queue.add, clock=clock
        )
        self._preflight = preflight = Preflight(
            settings=settings,
            policies=policies,
            reader=reader,
            metrics_of=lambda ref: environment.of(ref).metrics,
            runners=runners,
            enqueue=self._preflight_queue.add,
            changed=self._policy_queue.add,
        )
        failures = RecentFailures(client, policies.cached, self._on_failure, teams=settings.teams.enabled)
        policy_reconciler = PolicyReconciler(
            client=client,
            kinds=DiscoveredKinds(client, self._policy_queue.add),
            policies=policies,
            configurations=configurations,
            credentials=credentials,
            deploys=deploys,
            preflight=preflight,
            failures=failures,
            clock=clock,
        )
        run_reconciler = RunReconciler(
            runs=runs,
            machine=RunMachine(
                policies=policies, runs=runs, runners=runners, waivers=waivers.cached, has_status=self._has_status
            ),
            runners=runners,
            watches=Watches(reader, lambda name: self._run_queue.add(name, _DEBOUNCE)),
            environment=environment,
            report=RunReporter(self._events, failures),
            clock=clock,
            with_unsent=self._run_notifier.with_unsent,
        )
        self._loops: list[tuple[WorkQueue[Any], Reconcile[Any]]] = [
            (self._credentials_queue, credentials.reconcile),
            (self._policy_queue, policy_reconciler.reconcile),
            (self._preflight_queue, preflight.reconcile),
            (self._run_queue, run_reconciler.reconcile),
            (self._deploy_queue, deploys.reconcile),
            (self._prune_queue, self._prune),
            (self._result_queue, results.reconcile),
            (self._unsent_queue, self._run_notifier.reconcile),
            (self._governance_queue, lambda task: task.run()),
        ]

        policies.listen(self._on_policy)
        policies.listen(governance.on_policy)
        waivers.informer.listen(governance.on_waiver)
        configurations.informer.listen(governance.on_configuration)
        runs.informer.listen(self._on_run)
        configurations.informer.listen(self._on_configuration)
        for informer in credentials.informers:
            informer.listen(lambda *_: self._credentials_queue.add("credentials"))
        self._required: list[Informer[Any]] = [
            policies.template_informer,
            policies.informer,
            runs.informer,
            configurations.informer,
            *credentials.informers,
        ]
        self._optional: list[Informer[Any]] = [*failures.informers, waivers.informer, *results.informers]
        (self._required if settings.teams.enabled else self._optional).append(policies.gate_informer)

    def start(self, stop: threading.Event) -> None:
        """Acts on nothing until it knows the whole state, or it would take a missing policy for a deleted one."""
        for informer in self._required:
            informer.start()
        for informer in self._required:
            while not informer.synced.wait(0.5):
                if stop.is_set():
                    return
        self._runners.start(self._runs.all())
        for informer in self._optional:
            informer.start()
        self._events.start()
        self._notifier.start()
        self._export_gauges()
        for key in CredentialsReconciler.KEYS:
            self._credentials_queue.add(key)
        self._prune_queue.add("", _PRUNE_AFTER)
        for queue, reconcile in self._loops:
            queue.start(reconcile)

    def stop(self) -> None:
        for queue, _ in self._loops:
            queue.stop(_STOP_WITHIN)
        self._events.flush()
        self._notifier.flush()
        self._run_notifier.flush()

    def _prune(self, _: str) -> float:
        cached, now = self._policies.cached, system_clock()
        knows_gates = self._policies.gate_informer.healthy or not self._settings.teams.enabled
        if self._policies.informer.healthy and knows_gates and self._runs.informer.healthy:
            for run in prunable(self._runs.all(), cached, self._deploys.target_exists, self._settings, now):
                self._runs.delete(run)
                self._run_notifier.count_as_dropped(run)
            self._runners.prune(self._runs.all())
        return min(_PRUNE_EVERY, self._settings.keep_runs_for.total_seconds())

    def _has_status(self, target: Target) -> bool:
        try:
            return self._reader.local.discovery.find(target.group, target.kind).has_status
        except ReadError:
            return True

    def _group_of_run(self, name: str) -> object:
        """Runs that a request waits for do not queue behind those after the fact."""
        run = self._runs.cached(name)
        return run and (run.policy.owner, run.spec.phase.gates)

    def _wake_waiting_runs(self) -> None:
        for run in self._runs.all():
            if run.spec.phase.gates and not run.status.result.final:
                self._run_queue.add(run.name)

    def _wake_policies(self) -> None:
        for stored in self._policies.values():
            self._policy_queue.add(stored.policy.ref)

    def _on_deploy(self, key: DeployKey) -> None:
        self._deploy_queue.add(key)
        self._results.wakeups.on_deploy(key)

    def _on_failure(self, policy: PolicyRef) -> None:
        self._policy_queue.add(policy)
        self._preflight.suspect(policy)

    def _on_policy(self, old: StoredPolicy | None, new: StoredPolicy | None) -> None:
        if (stored := new or old) is None:
            return
        ref = stored.policy.ref
        self._policy_queue.add(ref)
        if (old and old.in_force) is not (new and new.in_force):
            self._preflight_queue.add(ref)
            for run in self._runs.all() if old else ():
                if run.policy == ref and not run.status.result.final:
                    self._run_queue.add(run.name)

    def _on_run(self, old: GateRun | None, new: GateRun | None) -> None:
        # The controller's own writes to status need no second look. Only `spec` raises the generation.
        if (run := new or old) and _spec_version(old) != _spec_version(new):
            self._run_queue.add(run.name)
        if new and new.status.result.final:
            # Pruning goes through every run, so the more there are, the more changes share one pass.
            self._prune_queue.add("", max(_PRUNE_AFTER, self._runs.informer.count / _RUNS_LOOKED_AT_PER_SECOND))

    def _on_configuration(self, old: Json | None, new: Json | None) -> None:
        name = name_of(new or old or {})
        for policy in {*configuration.policies_in(old), *configuration.policies_in(new)}:
            self._policy_queue.add(policy)
        if name in (names.VALIDATION, disable.SWITCH):
            self._credentials_queue.add("credentials")
        if name == disable.SWITCH:
            log.warning("all gates are lifted" if new else "the gates are being put back")
            self._wake_policies()

    def _export_gauges(self) -> None:
        def per_policy(read: Callable[[Json], float]) -> Callable[[], metrics.Samples]:
            return lambda: [([str(stored.policy.ref)], read(stored.status)) for stored in self._policies.values()]

        metrics.plain_gauge("holdfast_gates_disabled", lambda: self._credentials.disabled)

        def of_approvals(read: Callable[[list[float]], float]) -> Callable[[], metrics.Samples]:
            def samples() -> metrics.Samples:
                waits = approval_waits(self._runs.all(), system_clock())
                return [([str(policy.ref)], read(waits[policy.ref])) for policy in self._policies.all()]

            return samples

        def unexpired_waivers() -> int:
            return sum(system_clock() < waiver.spec.expires_at for waiver in self._waivers.cached())

        metrics.plain_gauge("holdfast_waivers", unexpired_waivers)
        metrics.gauge("holdfast_approvals_waiting", of_approvals(len))
        metrics.gauge("holdfast_approval_wait_seconds", of_approvals(lambda waits: max(waits, default=0)))
        metrics.gauge("holdfast_policy_ready", per_policy(_is_ready))
        metrics.gauge(
            "holdfast_policy_failed_clusters", per_policy(lambda status: len(status.get("failedClusters") or ()))
        )


def _spec_version(run: GateRun | None) -> object:
    """With the UID, because after a gap in the watch a name may belong to a new run."""
    return run and (run.metadata.uid, run.metadata.generation)


def _is_ready(status: Json) -> bool:
    return bool(dig(find_condition({"status": status}, "Ready"), "status") == "True")
