"""Gates joining and leaving shared configurations, with a watch that may be behind."""

import copy
import itertools
import random

import pytest

from tests.unit.controller.test_gate_registration import CLIENT, entry
from webhook.api import names
from webhook.controller.policies.configuration import policies_in
from webhook.controller.policies.gate_configurations import GateConfigurations
from webhook.controller.policies.gate_entries import MAX_ENTRIES
from webhook.controller.policies.kinds import DiscoveredKind
from webhook.controller.policies.registration import WebhookConfigurations
from webhook.kube.errors import ApiError
from webhook.meta.objects import name_of


class Store:
    """Conditional writes, and nothing else of an API server."""

    def __init__(self):
        self.objects, self._versions = {}, itertools.count(1)
        self.configurations = WebhookConfigurations(self)
        self.gates = GateConfigurations(self.configurations)

    def create(self, _, obj):
        stored = self.objects[name_of(obj)] = copy.deepcopy(obj)
        stored["metadata"]["resourceVersion"] = str(next(self._versions))
        return copy.deepcopy(stored)

    def replace(self, resource, obj):
        self._require(name_of(obj), obj["metadata"])
        return self.create(resource, obj)

    def delete(self, _, __, name, preconditions):
        self._require(name, preconditions)
        event = {"type": "DELETED", "object": self.create(None, self.objects[name])}
        del self.objects[name]
        self.configurations.informer._handle(event)

    def _require(self, name, conditions):
        if conditions["resourceVersion"] != self.objects[name]["metadata"]["resourceVersion"]:
            raise ApiError(409, "it has changed")

    def register(self, gate):
        wanted, _ = self.gates.join(gate, CLIENT)
        self.gates.leave(gate.gate, CLIENT, but=name_of(wanted))
        return wanted


def in_version(home, version):
    return entry(home, kinds={("example.com", "Widget"): DiscoveredKind("widgets", version)})


def test_each_gate_is_in_one_configuration_whatever_the_others_do():
    store, chance, expected = Store(), random.Random(1), {}
    forms = [[in_version(f"team-{team}", version) for version in ("v1", "v2")] for team in range(30)]

    for _ in range(300):
        gate = chance.choice(chance.choice(forms))
        if chance.random() < 0.2:
            store.gates.leave(gate.gate, CLIENT)
            expected.pop(gate.gate, None)
        else:
            store.register(gate)
            expected[gate.gate] = gate

        held = [(ref, name) for name, each in store.objects.items() for ref in policies_in(each)]
        assert sorted(ref for ref, _ in held) == sorted(expected)
        assert all(expected[ref].fits(name) for ref, name in held)
        assert all(len(policies_in(each)) <= MAX_ENTRIES for each in store.objects.values())


def test_a_gate_stays_in_its_earlier_configuration_until_it_is_told_to_leave():
    store, first = Store(), in_version("shop", "v1")
    store.register(first)

    store.gates.join(in_version("shop", "v2"), CLIENT)

    assert store.gates.is_moving(first.gate)
    assert [policies_in(each) for each in store.objects.values()] == [[first.gate]] * 2


def test_a_gates_own_edits_are_not_taken_for_tampering():
    store = Store()
    for number in range(20):
        store.register(in_version("shop", f"v{number}"))
    assert len(store.objects) == 1


def test_the_last_gate_that_the_watch_shows_does_not_take_an_unseen_one_with_it():
    store, shop, blog = Store(), entry("shop"), entry("blog")
    name = name_of(store.register(shop))
    behind = store.configurations.informer.get(name)
    store.register(blog)
    store.configurations.informer._store(behind, listed=True)

    with pytest.raises(ApiError):
        store.gates.leave(shop.gate, CLIENT)

    assert blog.gate in policies_in(store.objects[name])


def test_a_namespace_that_is_exempted_by_name_concerns_no_other_gate():
    store = Store()
    store.register(entry("blog"))
    wanted = store.register(entry("shop"))
    edited = copy.deepcopy(store.objects[name_of(wanted)])
    term = {"key": names.NAMESPACE_NAME_LABEL, "operator": "NotIn", "values": ["shop"]}
    edited["webhooks"][0]["namespaceSelector"]["matchExpressions"].append(term)
    store.configurations.informer.remember(store.replace(None, edited))

    assert "=shop are not gated" in store.configurations.narrowing(wanted, "shop")
    assert store.configurations.narrowing(wanted, "blog") == ""


def test_a_write_that_is_always_refused_is_not_taken_for_tampering():
    def refuse(*_):
        raise ApiError(422, "it is invalid")

    store = Store()
    store.create = refuse

    for _ in range(10):
        with pytest.raises(ApiError, match="invalid"):
            store.register(entry("shop"))
