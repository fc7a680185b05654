"""A selection in the clusters that a selector chooses."""

import threading

import pytest

from tests.unit.admission.world import make, policy_object, template, using
from webhook.offline.cluster import OfflineCluster
from webhook.policy.compiled import Policy

FLEET = {"kind": "ConfigMap", "clusterSelector": {"namespace": "fleet"}}


def register(world, **clusters):
    """Each has a ConfigMap that names a cluster, or cannot be reached."""
    for name, says in clusters.items():
        world.add(make("Secret", name, "fleet", data={"kubeconfig": ""}))
        world.clusters[name] = says and OfflineCluster([make("ConfigMap", data={"cluster": says})])


@pytest.mark.parametrize(
    "rule",
    [
        {"require": [{"rule": "resource.data.cluster == cluster.name"}]},
        {"script": "return {healthy = obj.data.cluster == cluster.name}"},
    ],
)
def test_rules_and_scripts_see_the_clusters_name(world, rule):
    register(world, east="east")
    assert world.judge(**FLEET, **rule).state == "Pass"
    register(world, west="east")
    outcome = world.judge(**FLEET, **rule)
    assert (outcome.state, outcome.message[:32]) == ("Fail", "cluster west: ConfigMap shop/web")


def test_an_empty_fleet_fails_whatever_the_check_says_of_an_empty_selection(world):
    outcome = world.judge(**FLEET, expect="None", whenEmpty="Pass", onError="Pass")
    assert (outcome.state, outcome.message) == ("Fail", "no cluster is selected: found no Secret in namespace fleet")


def test_an_inventory_that_is_not_installed_is_an_error(world):
    selector = {"source": "Sveltos", "namespace": "fleet"}
    assert world.judge(kind="Pod", clusterSelector=selector, whenEmpty="Pass", onError="Pass").state == "Error"


def test_a_cluster_that_when_skips_is_not_read(world):
    register(world, east="east", west=None)
    assert world.judge(**FLEET).state == "Error"
    assert world.judge(**FLEET, when="cluster.name != 'west'").state == "Pass"


def test_all_clusters_are_read_at_once_and_a_message_names_only_some(world, monkeypatch):
    register(world, **{f"c{at:02}": "any" for at in range(40)})
    everyone = threading.Barrier(40, timeout=60)

    def select(*_):
        everyone.wait()
        return []

    for cluster in filter(None, world.clusters.values()):
        monkeypatch.setattr(cluster, "select", select)
    message = world.judge(**FLEET).message
    assert message.count("found no ConfigMap") == 16
    assert "; and 24 more: c16, c17" in message


def test_a_templates_parameter_may_read_the_clusters_name():
    shared = template(FLEET | {"resourceName": "$[[ params.name ]]"}, {"name": "name", "type": "string"})
    written = policy_object(preDeployChecks=[using(name="$[[ cluster.name ]]")])
    assert Policy(written, find_template={"shared": shared}.get).problems == []
