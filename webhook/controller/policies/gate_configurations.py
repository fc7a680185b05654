"""Puts each Gate into a webhook configuration that it shares with others, and takes it out again."""

import itertools
import threading

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.controller.policies.configuration import parse_plurals, policies_in, registered_plurals
from webhook.controller.policies.gate_entries import MAX_ENTRIES, Entry, entries_in, for_entries
from webhook.controller.policies.registration import WebhookConfigurations
from webhook.controller.policies.webhooks import ClientConfig
from webhook.meta.objects import GroupKind, Json, labels_of, name_of


class GateConfigurations:
    """`join` and `leave` raise ApiError and ContestedError."""

    def __init__(self, configurations: WebhookConfigurations) -> None:
        self._configurations = configurations
        self._informer = configurations.informer
        self._lock = threading.Lock()  # each write carries the entries of Gates that other threads reconcile

    def registered_in(self, namespace: str) -> set[PolicyRef]:
        return {gate for each in self._informer.values() for gate in policies_in(each) if gate.namespace == namespace}

    def plurals(self, gate: PolicyRef) -> dict[GroupKind, str]:
        """The kinds that the Gate is registered for."""
        plurals: dict[GroupKind, str] = {}
        for configuration in self._holding(gate):
            entry = entries_in(configuration).get(gate)
            plurals |= parse_plurals(entry.plurals) if entry else registered_plurals(configuration)
        return plurals

    def any_has_its_own(self) -> bool:
        """An earlier release gave a configuration to each Gate."""
        return any(names.GATE_LABEL in labels_of(each) for each in self._informer.values())

    def is_moving(self, gate: PolicyRef) -> bool:
        """Whether it is still in a configuration that it had before its rules changed."""
        return len(self._holding(gate)) > 1

    def join(self, entry: Entry, client: ClientConfig) -> tuple[Json, bool]:
        """The configuration as it should be, and whether the Gate needs proving again. It leaves no other."""
        with self._lock:
            holding = map(name_of, self._holding(entry.gate))
            name = next(filter(entry.fits, holding), None) or self._with_room_for(entry)
            entries = entries_in(self._informer.get(name))
            wanted = for_entries(name, list((entries | {entry.gate: entry}).values()), client)
            repaired = self._configurations.ensure(wanted, on_behalf_of=entry.gate)
            return wanted, repaired or entry.gate not in entries

    def leave(self, gate: PolicyRef, client: ClientConfig | None, *, but: str = "") -> bool:
        """Whether it has left all but that one. Without `client`, one that has other Gates cannot be written."""
        with self._lock:
            left = [self._take_out(gate, each, client) for each in self._holding(gate) if name_of(each) != but]
            self._configurations.forget_repairs(gate)
            return all(left)

    def remove_whole(self, gate: PolicyRef) -> None:
        """For when all gates are lifted."""
        with self._lock:
            for configuration in self._holding(gate):
                self._configurations.remove(name_of(configuration))
            self._configurations.forget_repairs(gate)

    def _holding(self, gate: PolicyRef) -> list[Json]:
        return [configuration for configuration in self._informer.values() if gate in policies_in(configuration)]

    def _with_room_for(self, entry: Entry) -> str:
        def has_room(name: str) -> bool:
            namespaces = [gate.namespace for gate in policies_in(self._informer.get(name))]
            return len(namespaces) < MAX_ENTRIES and entry.gate.namespace not in namespaces

        return next(filter(has_room, map(entry.configuration_name, itertools.count())))

    def _take_out(self, gate: PolicyRef, configuration: Json, client: ClientConfig | None) -> bool:
        name = name_of(configuration)
        others = [entry for entry in entries_in(configuration).values() if entry.gate != gate]
        if not others:
            self._configurations.remove_if_unchanged(configuration)
        elif client:
            self._configurations.ensure(for_entries(name, others, client), on_behalf_of=gate)
        return not others or client is not None
