"""A Gate's webhook configuration, and the Events that count as its failures."""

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
from webhook.controller.policies.webhooks import ClientConfig
from webhook.controller.settings import ControllerSettings
from webhook.policy.compiled import Policy
from webhook.policy.store import gate_mark

CLIENT = ClientConfig(ControllerSettings("test"), b"ca", "token")
SELECTOR = {"matchLabels": {"a": "b"}}
WIDGETS = {("example.com", "Widget"): DiscoveredKind("widgets", "v1")}


def gate(home="shop", **match):
    match = {"resources": [{"group": "example.com", "kind": "Widget"}], "objectSelector": SELECTOR} | match
    spec = {"match": match, "preDeployChecks": [NEVER], "preDeleteChecks": [NEVER]}
    metadata = {"name": "gate", "namespace": home, "uid": "uid-gate", "generation": 3}
    return Policy({"apiVersion": names.API_VERSION, "kind": "Gate", "metadata": metadata, "spec": spec})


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
