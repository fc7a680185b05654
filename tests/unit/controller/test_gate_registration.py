"""A Gate's webhook configuration, and the Events that count as its failures."""

from itertools import cycle
from types import SimpleNamespace

import pytest

from tests.unit.admission.world import NEVER, NOW
from webhook.api import names
from webhook.api.policy import Failure
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase, Target
from webhook.controller.policies.configuration import GATE_KEY_PREFIX, configuration_name, policies_in
from webhook.controller.policies.failures import RecentFailures
from webhook.controller.policies.gate_entries import entries_in, entry_for, for_entries
from webhook.controller.policies.kinds import DiscoveredKind
from webhook.controller.policies.pacing import spread
from webhook.controller.policies.rollout import Rollout
from webhook.controller.policies.webhooks import ClientConfig
from webhook.controller.settings import ControllerSettings
from webhook.policy.compiled import Policy
from webhook.policy.store import PolicyStore, gate_mark
from webhook.policy.teams import Teams

CLIENT = ClientConfig(ControllerSettings("test"), b"ca", "token")
SELECTOR = {"matchLabels": {"a": "b"}}
WIDGETS = {("example.com", "Widget"): DiscoveredKind("widgets", "v1")}


def stored_gate(home="shop", generation=3, **match):
    match = {"resources": [{"group": "example.com", "kind": "Widget"}], "objectSelector": SELECTOR} | match
    spec = {"match": match, "preDeployChecks": [NEVER], "preDeleteChecks": [NEVER]}
    metadata = {"name": "gate", "namespace": home, "uid": "uid-gate", "generation": generation, "resourceVersion": "1"}
    return {"apiVersion": names.API_VERSION, "kind": "Gate", "metadata": metadata, "spec": spec}


def gate(home="shop", **match):
    return Policy(stored_gate(home, **match))


def entry(home="shop", kinds=WIDGETS, **match):
    return entry_for(gate(home, **match), kinds)[0]


def shared_by(*entries):
    return for_entries(entries[0].configuration_name(0), entries, CLIENT)


def gating_webhooks(kinds):
    return shared_by(entry(kinds=kinds))["webhooks"]


@pytest.mark.parametrize("text", ["a", "a.b", "b/a", "c/a.b", "b/a.policy", "a.b.gate", "policy/gate"])
def test_a_configurations_name_tells_whose_it_is(text):
    assert policies_in({"metadata": {"name": configuration_name(text)}}) == [PolicyRef.parse(text)]


def test_no_webhook_of_a_gate_reaches_beyond_its_namespace():
    webhooks = gating_webhooks(WIDGETS)
    home = {"key": names.NAMESPACE_NAME_LABEL, "operator": "In", "values": ["shop"]}
    rules = [rule for webhook in webhooks for rule in webhook["rules"]]

    assert len(webhooks) == 2, "one more than for a built-in kind, for its other versions"
    assert all(home in webhook["namespaceSelector"]["matchExpressions"] for webhook in webhooks)
    assert all(webhook["clientConfig"]["service"]["path"].endswith(gate_mark(gate())) for webhook in webhooks)
    assert {rule["resources"][0] for rule in rules if rule["scope"] != "Namespaced"} == {"namespaces"}


def test_gates_share_a_configuration_unless_their_rules_differ_or_one_is_very_large():
    name = entry().configuration_name(7)
    many = [f"widget-{number:0100}" for number in range(200)]

    assert entry("blog", objectSelector={"matchLabels": {"c": "d"}}, names=["one"]).fits(name)
    assert not entry("blog", kinds={("example.com", "Widget"): DiscoveredKind("widgets", "v2")}).fits(name)
    assert not entry("blog", sticky=False, resources=[{"kind": "Secret"}], kinds={}).fits(name)
    assert not entry("blog", names=many).fits(name)
    assert not entry("blog", names=many).fits(entry("wiki", names=many).configuration_name(0))


def test_a_shared_configuration_keeps_its_entries_and_names_no_team_in_what_a_client_sees():
    entries = {each.gate: each for each in (entry("shop"), entry("blog", names=["one"]))}
    configuration = shared_by(*entries.values())
    seen = str([(webhook["name"], webhook["clientConfig"]) for webhook in configuration["webhooks"]])

    assert entries_in(configuration) == entries
    assert "shop" not in seen
    assert "blog" not in seen


@pytest.mark.parametrize(
    "spoilt", ["", "{", "[]", entry("wiki").model_dump_json(), entry(kinds={}).model_dump_json()], ids=range(5)
)
def test_a_spoilt_entry_is_left_out_and_its_gate_still_known(spoilt):
    configuration = shared_by(entry("shop"), entry("blog"))
    configuration["metadata"]["annotations"][f"{GATE_KEY_PREFIX}shop"] = spoilt

    assert list(entries_in(configuration)) == [PolicyRef("gate", "blog")]
    assert PolicyRef("gate", "shop") in policies_in(configuration)


def test_a_gate_with_no_kind_in_force_does_not_hold_up_its_namespace():
    (webhook,) = gating_webhooks({})

    assert [rule["resources"] for rule in webhook["rules"]] == [["gateresults"]]


@pytest.mark.parametrize(("written_in", "counts"), [("shop", True), ("blog", False), ("default", False)])
def test_only_an_event_in_its_own_namespace_is_a_gates_failure(written_in, counts):
    policy = gate()
    failures = RecentFailures(None, lambda _: policy, lambda _: None, teams=True)
    target = Target(kind="Widget", namespace=written_in, name="web")
    failure = Failure(time=NOW, phase=Phase.PRE_DEPLOY, target=target, message="no").model_dump_json(by_alias=True)
    annotations = {names.FAILURE_ANNOTATION: failure, names.POLICY_UID_ANNOTATION: policy.uid}
    metadata = {"name": "e", "namespace": written_in, "resourceVersion": "1", "annotations": annotations}

    failures.informers[-1].remember({"metadata": metadata | {"labels": policy.ref.labels}})

    assert bool(failures.merged(policy.uid, [])) == counts


@pytest.mark.parametrize(("count", "seconds"), [(1, 20), (100, 20), (500, 100)])
def test_many_policies_are_looked_at_less_often(count, seconds):
    assert spread(20, count) == seconds


def test_the_largest_entry_fits_in_its_annotation():
    kinds = {("example.com", f"Kind{n}"): DiscoveredKind(f"kind{n}s", f"v{n}") for n in range(1, 5)}
    large = entry(kinds=kinds, names=[f"{number:0253}" for number in range(256)])
    configuration = shared_by(large)

    assert len(str(configuration["metadata"]["annotations"])) < 20_000
    assert entries_in(configuration)[large.gate].plurals == large.plurals


def test_gates_wait_for_the_last_old_replica_but_not_for_ever():
    now, replicas = [0], cycle([405] * 9 + [404])
    rollout, stuck = (Rollout(ask, lambda: now[0]) for ask in (lambda _: next(replicas), lambda _: 404))
    assert rollout.has_old_replicas()

    now[0], replicas = 5, cycle([405, None])

    assert not rollout.has_old_replicas()
    assert stuck.has_old_replicas()
    now[0] = 601
    assert not stuck.has_old_replicas()
    assert not Rollout(lambda _: None).has_old_replicas()


@pytest.mark.parametrize(("registered", "reads"), [(2, 0), (3, 0), (4, 1)])
def test_a_replica_reads_a_gate_again_only_if_its_copy_is_older_than_the_mark(registered, reads):
    asked = []
    client = SimpleNamespace(get=lambda *where: asked.append(where) or stored_gate())
    store = PolicyStore(client, names.SYSTEM_NAMESPACE, Teams(enabled=True))
    store.gate_informer.remember(stored_gate())
    marks = [gate_mark(gate("blog")), gate_mark(Policy(stored_gate(generation=registered)))]

    assert store.marked_gate("shop", marks, 5).ref == PolicyRef("gate", "shop")
    assert len(asked) == reads
