"""Gates of several teams in one webhook configuration."""

import json

from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, team_gate
from tests.cluster.support.reviews import token_of
from tests.cluster.support.waiting import eventually
from webhook.admission import routes
from webhook.api import names
from webhook.controller.policies.configuration import GATE_KEY_PREFIX, configuration_name
from webhook.controller.policies.gate_entries import SHARED_LABEL
from webhook.kube.resources import GATES, WEBHOOK_CONFIGURATIONS

SHUT = "the gate is shut"
DOWN = "failed calling webhook"


def configurations(team):
    return team.api.list(WEBHOOK_CONFIGURATIONS, labels=GATE_KEY_PREFIX + team.namespace)


def names_of(team):
    return [each["metadata"]["name"] for each in configurations(team)]


def gates_in(team):
    """All that the team's configuration says of its Gates."""
    (found,) = configurations(team)
    entries = {key: text for key, text in found["metadata"]["annotations"].items() if key.startswith(GATE_KEY_PREFIX)}
    return entries, found["webhooks"][0]["matchConditions"]


def attempt(team, name="probe"):
    return team.admin.apply(config_map(team.namespace, name), "--dry-run=server", check=False).stderr


def test_each_gate_gets_only_its_own_requests_and_leaves_without_a_trace(new_team, teams):
    shop, blog, bystander = new_team(), new_team(), new_team()
    shop.gate(CONFIG_MAP, name="orders", match={"names": ["orders"]}, preDeployChecks=[NEVER])
    blog.gate(CONFIG_MAP, name="posts", match={"names": ["posts"]}, preDeployChecks=[NEVER])
    (shared,) = names_of(shop)
    assert names_of(blog) == [shared]
    blog.gate(CONFIG_MAP, name="advice", action="Warn", preDeployChecks=[NEVER])

    assert f"policy {shop.namespace}/orders" in attempt(shop, "orders")
    assert attempt(shop, "posts") == attempt(bystander, "orders") == ""
    assert f"policy {blog.namespace}/posts" in attempt(blog, "posts")
    assert attempt(blog, "orders").count("Warning:") == 1

    blog.admin("delete", "gate", "advice")
    eventually(lambda: names_of(blog) == [shared])
    teams.webhook.stop()

    eventually(lambda: attempt(shop, "posts") == attempt(blog, "orders") == attempt(bystander, "orders") == "")
    refused = attempt(shop, "orders")
    assert DOWN in refused
    assert blog.namespace not in refused
    assert "posts" not in refused

    blog.admin("delete", "gate", "posts")

    eventually(lambda: attempt(blog, "posts") == "")
    assert DOWN in attempt(shop, "orders")
    assert blog.namespace not in json.dumps([each["webhooks"] for each in configurations(shop)])
    assert configurations(blog) == []

    shop.admin("delete", "gate", "orders")

    eventually(lambda: not teams.api.list(WEBHOOK_CONFIGURATIONS, labels=SHARED_LABEL))


def test_a_gate_is_repaired_moved_and_restarted_beside_another(new_team, teams, kubectl):
    shop, blog = both = new_team(), new_team()
    for team in both:
        team.gate(CONFIG_MAP, preDeployChecks=[NEVER])
    (shared,) = names_of(shop)
    target = f"validatingwebhookconfiguration/{shared}"
    as_written = gates_in(shop)
    never = [{"op": "replace", "path": "/webhooks/0/matchConditions/0/expression", "value": "false"}]

    for tampering in (
        ("delete", target),
        ("patch", target, "--type=json", "-p", json.dumps(never)),
        ("annotate", target, "--overwrite", f"{GATE_KEY_PREFIX}{shop.namespace}=spoilt"),
        ("label", target, *(f"{GATE_KEY_PREFIX}{team.namespace}-" for team in both)),
    ):
        kubectl(*tampering)
        eventually(lambda: names_of(shop) == names_of(blog) == [shared] and gates_in(shop) == as_written)
        eventually(lambda: all(SHUT in attempt(team) for team in both))

    shop.gate(CONFIG_MAP, {"kind": "Service"}, preDeployChecks=[NEVER])

    assert names_of(blog) == [shared] != names_of(shop)
    assert len(names_of(shop)) == 1
    assert all(SHUT in attempt(team) for team in both)

    flags = teams.controller.flags
    teams.controller.stop()
    # Without the controller, the configuration has the Gate's earlier form, and the webhook judges by the new one.
    blog.admin.apply(team_gate(blog.namespace, "gate", CONFIG_MAP, action="Warn", preDeployChecks=[NEVER]))
    shop.admin("delete", "gate", "gate")

    eventually(lambda: attempt(blog).startswith("Warning:") and attempt(shop) == "")

    teams.ensure_running(*flags)

    blog.wait_for("Enforced")
    eventually(lambda: configurations(shop) == [])


def test_a_gate_that_an_earlier_release_registered_is_in_force_until_it_has_moved(team, teams):
    ref = team.gate(CONFIG_MAP, preDeployChecks=[NEVER])
    metadata = team.api.get(GATES, team.namespace, "gate")["metadata"]
    ((webhook,),) = (each["webhooks"] for each in configurations(team))
    flags = teams.controller.flags
    teams.controller.kill()
    about = {"namespace": team.namespace, "policy": "gate", "uid": metadata["uid"], "generation": 1}
    webhook["clientConfig"]["url"] = teams.url + routes.path(routes.NAMESPACED_GATE, token=token_of(teams), **about)
    labels = {
        names.MANAGED_BY_LABEL: names.MANAGER,
        names.GATE_LABEL: "gate",
        names.GATE_NAMESPACE_LABEL: team.namespace,
    }
    own = webhook["name"] = configuration_name(ref)
    team.api.create(WEBHOOK_CONFIGURATIONS, {"metadata": {"name": own, "labels": labels}, "webhooks": [webhook]})
    team.api.delete(WEBHOOK_CONFIGURATIONS, "", *names_of(team))
    eventually(lambda: f'"{own}" denied' in attempt(team))

    teams.controller.start(*flags)

    answers = []
    eventually(lambda: answers.append(attempt(team)) or team.api.get(WEBHOOK_CONFIGURATIONS, "", own) is None)
    assert all(SHUT in answer for answer in answers)
    eventually(lambda: f'"{names_of(team)[0]}" denied' in attempt(team))


def test_an_admin_lifts_one_deleted_gate_while_all_of_holdfast_is_down(new_team, teams):
    shop, blog = both = new_team(), new_team()
    for team in both:
        team.gate(CONFIG_MAP, preDeployChecks=[NEVER])
    teams.controller.kill()
    teams.webhook.kill()
    shop.admin("delete", "gate", "gate")
    assert DOWN in attempt(shop)

    (configuration,) = configurations(shop)
    configuration["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["values"].remove(shop.namespace)
    teams.api.replace(WEBHOOK_CONFIGURATIONS, configuration)

    eventually(lambda: attempt(shop) == "")
    assert DOWN in attempt(blog)
