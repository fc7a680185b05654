"""One webhook process: its watches, its handlers, and whether it is fit to serve."""

import time
from dataclasses import replace
from typing import Any

from webhook.api import names
from webhook.checks.context import Environment
from webhook.kube.informer import Informer, health_by_resource
from webhook.kube.reader import LiveReader
from webhook.kube.targets import LiveTargets
from webhook.meta.clock import system_clock
from webhook.policy.store import PolicyStore
from webhook.policy.waiver_store import WaiverStore
from webhook.reporting import metrics, threads
from webhook.reporting.notifications.destinations import destination_of
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.notifier import Notifier
from webhook.reporting.notifications.sender import Sender
from webhook.reporting.recorder import EventRecorder
from webhook.server.cache import WatchCache
from webhook.server.credentials import AcceptedTokens, ServingCertificate
from webhook.server.handler import AdmissionHandler
from webhook.server.holds import Holds, gates_key
from webhook.server.notifications import RequestNotifier
from webhook.server.protection import DeletionHandler
from webhook.server.reporting import Reporter
from webhook.server.runs import RunClient
from webhook.server.settings import ServerSettings
from webhook.server.versions import VersionCheck


class WebhookServer:
    def __init__(self, settings: ServerSettings, reader: LiveReader, environment: Environment) -> None:
        namespace, client = settings.system_namespace, reader.local.client
        self.settings = settings
        self.client = client
        self.holds = Holds(settings.max_holds)
        self.tokens = AcceptedTokens(client, namespace, names.TOKEN_SECRET)
        self.certificate = ServingCertificate(client, namespace, settings.tls_secret, settings.client_ca)
        self.events = EventRecorder(client, names.WEBHOOK)
        self.policies = policies = PolicyStore(client, namespace, settings.teams)
        policies.on_change(lambda ref: self.holds.changed(gates_key(ref.namespace) if ref.namespace else None))
        waivers = WaiverStore(client, self.holds.changed)
        runs = RunClient(client, self.holds.changed)
        self.notes = Notes(client, namespace, system_clock)
        self._notifier = Notifier(
            send=Sender(reader, settings.teams.allows).send,
            record=destination_of(settings.record, namespace),
            policy_of=policies.cached,
            events=self.events,
        )
        reporter = Reporter(self.events, system_clock, RequestNotifier(self._notifier, self.notes, system_clock).tell)
        self._cache = WatchCache(client, environment, policies.all, system_clock)
        environment = replace(environment, cache=self._cache)
        self.handler = AdmissionHandler(
            policies=policies,
            waivers=waivers,
            runs=runs,
            targets=LiveTargets(client),
            holds=self.holds,
            environment=environment,
            reporter=reporter,
            no_wait_for=settings.no_wait_for,
        )
        self.deletions = DeletionHandler(
            settings=settings,
            policies=policies,
            holds=self.holds,
            environment=environment,
            reporter=reporter,
            clock=system_clock,
        )
        self.versions = VersionCheck(client, policies)
        watching = (policies, waivers, runs, self.tokens, self.certificate)
        self._informers: list[Informer[Any]] = [policies.template_informer, *(store.informer for store in watching)]
        self._informers += [policies.gate_informer] if settings.teams.enabled else []
        self._loaded = False

    def start(self) -> None:
        threads.exit_when_a_thread_dies()
        for informer in self._informers:
            informer.start()
        self.events.start()
        self._notifier.start()
        self._cache.start()
        metrics.plain_gauge("holdfast_held_requests", lambda: self.holds.count)
        metrics.plain_gauge("holdfast_hold_limit", lambda: self.holds.limit)
        metrics.gauge("holdfast_certificate_expiry_timestamp_seconds", self._expiry)
        metrics.gauge("holdfast_watch_healthy", health_by_resource)

    def flush(self) -> None:
        self.events.flush()
        self._notifier.flush()

    def why_not_loaded(self) -> str | None:
        """A watch that fails later does not count: it leads to more live reads, not to wrong answers."""
        if not self._loaded:
            for informer in self._informers:
                if not informer.synced.is_set():
                    return f"{informer.resource} are not loaded yet: {informer.error or 'listing them'}"
            self._loaded = True
        return None

    def why_not_ready(self) -> str | None:
        if self.holds.draining:
            return "shutting down"
        if problem := self.why_not_loaded():
            return problem
        if self.certificate.expires_at <= time.time():
            return f"there is no valid certificate in Secret {self.settings.tls_secret}"
        return None if self.tokens.known else f"the controller has not made Secret {names.TOKEN_SECRET} yet"

    def _expiry(self) -> metrics.Samples:
        return [((), expiry)] if (expiry := self.certificate.expires_at) else []
