"""Notifications with the chart's own roles, and two replicas of each program."""

from contextlib import closing

from hack.cluster import NODE_IP
from hack.faults.installation import HOME
from tests.cluster.record.support import put_secret, waiver
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map
from tests.cluster.support.waiting import eventually
from tests.receiver import Receiver
from webhook.kube.resources import WAIVERS


def test_retries_send_one_message_and_a_waiver_is_traced_to_its_creator(gate, installed, kubectl, namespace):
    with closing(Receiver(NODE_IP)) as receiver:
        secret = put_secret(installed, HOME, "hook", url=receiver.url)
        gate(CONFIG_MAP, preDeployChecks=[NEVER | {"when": "'bad' in target.data"}], notify=[{"secretRef": secret}])
        for _ in range(6):
            assert kubectl.apply(config_map(namespace, bad="yes"), check=False).returncode
        admin = kubectl.json("auth", "whoami")["status"]["userInfo"]["username"]

        kubectl.apply(waiver(namespace, namespace))
        kubectl.apply(config_map(namespace, bad="yes"))

        assert receiver.event("Waived")["data"]["waivers"][0]["createdBy"] == admin
        eventually(lambda: installed.api.get(WAIVERS, "", namespace).get("status") == {"createdBy": admin})
        eventually(lambda: installed.metric("webhook", "holdfast_notifications_queued") == 0)
        assert len(receiver.events("Denied")) == 1
