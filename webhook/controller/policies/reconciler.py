"""Registering each policy, proving that its gate is shut, and saying so in its status."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

from webhook.api import names
from webhook.api.conditions import with_condition
from webhook.api.policy import GatePolicyStatus
from webhook.api.reference import PolicyRef
from webhook.controller.credentials.reconciler import CredentialsReconciler
from webhook.controller.credentials.tokens import without_tokens
from webhook.controller.deploys.reconciler import DeployReconciler
from webhook.controller.policies import canary, configuration, disable
from webhook.controller.policies.failures import RecentFailures
from webhook.controller.policies.gate_configurations import GateConfigurations
from webhook.controller.policies.gate_entries import entry_for
from webhook.controller.policies.gates import TEAMS_DISABLED, TOO_MANY, GateLimits
from webhook.controller.policies.kinds import DiscoveredKind, DiscoveredKinds
from webhook.controller.policies.preflight import Preflight
from webhook.controller.policies.readiness import Readiness
from webhook.controller.policies.registration import ContestedError, WebhookConfigurations
from webhook.controller.policies.rollout import Rollout
from webhook.controller.policies.rules import Kinds
from webhook.controller.policies.webhooks import ClientConfig
from webhook.kube.bucket import Bucket
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.meta.clock import Clock
from webhook.meta.objects import GroupKind, Json, dig, name_of
from webhook.policy.compiled import Policy
from webhook.policy.store import PolicyStore, StoredPolicy, resource_of

_RETRY_AFTER = 1.0
# A new token or leader wakes every Gate, and hundreds of canaries at once would time out.
_GATES_AT_ONCE = 4
_ENFORCED = "Enforced"
_ENFORCED_MESSAGE = "The API server calls the webhook for this generation, and the webhook answers."


class PolicyReconciler:
    def __init__(
        self,
        *,
        client: Client,
        kinds: DiscoveredKinds,
        policies: PolicyStore,
        configurations: WebhookConfigurations,
        credentials: CredentialsReconciler,
        deploys: DeployReconciler,
        preflight: Preflight,
        failures: RecentFailures,
        clock: Clock,
    ) -> None:
        self._client = client
        self._kinds = kinds
        self._policies = policies
        self._configurations = configurations
        self._credentials = credentials
        self._deploys = deploys
        self._preflight = preflight
        self._failures = failures
        self._clock = clock
        self._shared = GateConfigurations(configurations)
        self._rollout = Rollout(self._direct_status)
        self._gates = GateLimits(client, self._shared)
        self._gate_slots = threading.Semaphore(_GATES_AT_ONCE)
        self._proved: dict[PolicyRef, str] = {}
        self._routine_writes: dict[PolicyRef, Bucket] = defaultdict(lambda: Bucket(burst=3, interval=5))

    def reconcile(self, ref: PolicyRef) -> float | None:
        stored, slot = self._policies.stored(ref), self._gate_slots if ref.namespace else nullcontext()
        if stored is None or stored.in_force is None:
            with slot:
                self._forget(ref)
                if not self._unregister(ref):
                    return _RETRY_AFTER
                return self._write_status(stored, TEAMS_DISABLED) if stored and not stored.terminating else None
        watching = self._deploys.follow(stored)
        with slot:
            readiness = self._register(stored.policy)
            throttled = readiness and self._write_status(stored, readiness)
        if throttled or readiness is None or readiness.retry or not watching:
            return throttled or _RETRY_AFTER
        return self._gates.next_look(ref) if ref.namespace and not self._credentials.disabled else None

    def _direct_status(self, path: str) -> int | None:
        client = self._credentials.client_config
        return canary.direct_status(client.settings.webhook_url + path, client.ca_bundle) if client else None

    def _unregister(self, ref: PolicyRef) -> bool:
        """Whether that is done."""
        if not ref.namespace:
            # The garbage collector would remove it too, but can take many seconds to learn of a new kind.
            self._configurations.remove(configuration.configuration_name(ref))
        elif self._credentials.disabled:
            self._shared.remove_whole(ref)
        else:
            return self._shared.leave(ref, self._credentials.client_config)
        return True

    def _forget(self, ref: PolicyRef) -> None:
        self._deploys.forget(ref)
        self._kinds.forget(ref)
        self._failures.keep_only({stored.policy.uid for stored in self._policies.values()})
        self._gates.forget(ref)
        self._proved.pop(ref, None)
        self._routine_writes.pop(ref, None)

    def _register(self, policy: Policy) -> Readiness | None:
        """None if it is too early to say."""
        proved = self._proved.pop(policy.ref, None)
        client_config, availability = self._credentials.client_config, self._credentials.availability
        if self._credentials.disabled:
            self._unregister(policy.ref)
            return Readiness(*disable.DISABLED)
        if client_config is None:
            problem = self._credentials.problem
            return Readiness("NoCertificate", problem) if problem else None
        if (served := self._kinds.follow(policy)) is None:
            return None
        registered = self._registered_plurals(policy.ref)
        kinds, incomplete = _with_known_plurals(policy, served, registered)
        if policy.ref.namespace:
            if self._shared.any_has_its_own() and self._rollout.has_old_replicas():
                return None
            if not self._gates.has_room(policy.ref):
                return TOO_MANY
            kinds, refused = self._gates.allowed(policy, kinds, registered)
            incomplete = refused or incomplete
        try:
            wanted, label, repaired = self._ensure(policy, kinds, client_config)
            if policy.ref.namespace and self._shared.is_moving(policy.ref):
                self._finish_move(policy.ref, wanted, label, client_config)
            if policy.problems:
                reason = names.DOES_NOT_COMPILE if policy.errors else "TemplateMissing"
                return Readiness(reason, f"Its gate is shut until this is mended: {policy.problems[0]}")
            if incomplete:
                return incomplete
            if availability.problem:
                return Readiness("WebhookUnavailable", availability.problem)
            if repaired or proved != label:
                canary.prove(self._client, label, policy.ref.namespace)
        except ContestedError as error:
            return Readiness("ConfigurationContested", str(error), retry=True)
        except canary.NotCalledError as error:
            self._configurations.rewrite(name_of(wanted))
            narrowing = self._configurations.narrowing(wanted, policy.ref.namespace)
            return Readiness("NotInEffect", narrowing or str(error), retry=True)
        except canary.NoAnswerError as error:
            availability.doubt()
            return Readiness("WebhookUnavailable", str(error), retry=True)
        except ApiError as error:
            if error.transient or error.conflict or error.not_found:
                raise
            return Readiness("RegistrationRefused", without_tokens(str(error)), retry=True)
        self._proved[policy.ref] = label
        narrowing = self._configurations.narrowing(wanted, policy.ref.namespace)
        message = _ENFORCED_MESSAGE + "".join(
            f" It uses generation {dig(template, 'metadata', 'generation')} of GateTemplate {name}."
            for name, template in policy.templates.items()
        )
        return Readiness(_ENFORCED, f"{message} But {narrowing}." if narrowing else message, fault=narrowing)

    def _registered_plurals(self, ref: PolicyRef) -> dict[GroupKind, str]:
        if ref.namespace:
            return self._shared.plurals(ref)
        return configuration.registered_plurals(
            self._configurations.informer.get(configuration.configuration_name(ref))
        )

    def _ensure(self, policy: Policy, kinds: Kinds, client: ClientConfig) -> tuple[Json, str, bool]:
        """The policy's configuration, the label of its canary, and whether it had to be put back."""
        if policy.ref.namespace:
            entry, label = entry_for(policy, kinds)
            wanted, repaired = self._shared.join(entry, client)
            return wanted, label, repaired
        wanted, label = configuration.for_policy(policy, kinds, client)
        return wanted, label, self._configurations.ensure(wanted)

    def _finish_move(self, gate: PolicyRef, wanted: Json, label: str, client: ClientConfig) -> None:
        """A Gate keeps its earlier webhook until the new one works, so that it is never without one."""
        try:
            canary.prove(self._client, label, gate.namespace)
        except canary.NotCalledError:
            if not self._configurations.narrowing(wanted, gate.namespace):  # in an exempt namespace it never is
                raise
        self._configurations.rewrite(name_of(wanted))  # for the API servers that the canary did not reach
        self._shared.leave(gate, client, but=name_of(wanted))

    def _write_status(self, stored: StoredPolicy, readiness: Readiness) -> float | None:
        """Returns the seconds to wait, if a write had to be put off."""
        policy, old = stored.policy, GatePolicyStatus.model_validate(stored.status)
        ready, now = readiness.reason == _ENFORCED, self._clock()
        known = old.failed_clusters if stored.enabled else []
        failed = self._preflight.failed_clusters(policy, known, now, also=readiness.fault)
        conditions = with_condition(
            old.conditions,
            "Ready",
            ready,
            reason=readiness.reason,
            message=readiness.message,
            generation=policy.generation,
            now=now,
        )
        new = GatePolicyStatus(
            observed_generation=policy.generation,
            conditions=conditions,
            failed_clusters=failed,
            matching_clusters=self._preflight.matching_clusters(policy, old.matching_clusters),
            recent_failures=self._failures.merged(policy.uid, old.recent_failures),
        )
        if new.to_json() == old.to_json():
            return None
        urgent = _headline(new) != _headline(old)
        if not urgent and not self._routine_writes[policy.ref].take():
            return self._routine_writes[policy.ref].delay() or _RETRY_AFTER
        changes = {"metadata": {"resourceVersion": stored.metadata["resourceVersion"]}, "status": new.to_json()}
        try:
            written = self._client.patch(resource_of(policy.ref), policy.ref.namespace, policy.name, changes, "status")
            self._policies.informer_of(policy.ref).remember(written)
        except ApiError as error:
            if not error.object_missing:
                raise
        return None


def _with_known_plurals(
    policy: Policy, served: Kinds, registered: Mapping[GroupKind, str]
) -> tuple[dict[GroupKind, DiscoveredKind], Readiness | None]:
    """The kinds that can be registered, and what keeps the policy from being Ready.

    A kind that was ever registered stays so, or its gate would be open for a moment when its CRD comes back.
    """
    named = {(entry.group, entry.kind): entry.resource for entry in policy.scope.resources if entry.resource}
    plurals = {**registered, **named}
    kinds, unserved = {}, None
    for kind, found in served.items():
        if found.plural and found.problem:
            unserved = Readiness("VersionNotServed", f"Its gate is shut, because {found.problem}")
        if found.plural or kind in plurals:
            kinds[kind] = replace(found, plural=found.plural or plurals[kind])
        else:
            unserved = Readiness("KindNotServed", found.problem)
    return kinds, unserved


def _headline(status: GatePolicyStatus) -> object:
    return [(condition.status, condition.reason, condition.observed_generation) for condition in status.conditions]
