"""With a second cluster, and a stand-in for Cluster API's kind."""

from tests.cluster.support.outcomes import denial
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import NAMESPACES


def test_a_cluster_goes_only_once_it_has_been_backed_up_from_within(
    recipe, holdfast, shop, namespace, managed, inventory
):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    managed.api.patch(NAMESPACES, "", namespace, restricted)
    inventory.cluster_api("east", managed.kubeconfig())
    inventory.cluster_api("west", "not a kubeconfig")
    shop.apply(recipe.text("rights.yaml"))
    upload = 'wget -qO- --post-data= "http://backup-agent/backups/$CLUSTER"'
    recipe.install({"namespace: backups": f"namespace: {namespace}", upload: managed.latch.script})
    (failed,) = eventually(lambda: holdfast.policy("cluster-backup")["status"]["failedClusters"])
    assert failed["clusterRef"] == {"name": "west"}

    managed.latch.refuse()
    message = denial(shop("delete", "cluster", "east", check=False))
    assert "cluster east: Job" in message
    assert "backing up east" in message

    holdfast.cli("rerun", holdfast.runs("cluster-backup")[-1]["metadata"]["name"])
    managed.latch.open()
    shop("delete", "cluster", "east")
    assert managed.latch.arrivals == ["east", "east"]
    managed.wait_until_empty()
