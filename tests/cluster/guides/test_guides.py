"""Each guide's commands print what it shows. The assertions add what it says in words."""

from hack.clients import postgres
from tests.cluster.guides.guide import match


def image_of(kubectl, namespace, name):
    return kubectl.json("get", "deploy", name, "-n", namespace)["spec"]["template"]["spec"]["containers"][0]["image"]


def test_first_gate(guide, holdfast, kubectl):
    guide.follow(until="Clean up")
    assert kubectl.json("get", "deploy/web", "-n", "bookshop")["spec"]["replicas"] == 0
    assert [run["status"]["result"] for run in holdfast.runs("bookshop-migration")] == ["Passed"]
    guide.follow()


def test_back_up_a_database(guide, cluster, kubectl):
    cluster.load(postgres.archive())
    guide.follow(until="Delete it with a backup")
    assert kubectl.json("get", "namespace/orders")["status"]["phase"] == "Active"
    assert kubectl.json("get", "statefulset/db", "-n", "orders")["status"]["readyReplicas"] == 1
    guide.follow()
    assert not kubectl.exists("namespace", "orders")


def test_audit_to_deny(guide, kubectl):
    guide.follow(until="Clean up")
    assert image_of(kubectl, "billing", "invoices") == "invoices:1.4"
    assert image_of(kubectl, "search", "indexer") == "indexer:latest"
    guide.follow()


def test_require_an_approval(guide, kubectl):
    guide.follow(until="Clean up")
    assert image_of(kubectl, "prod", "web") == "web:2"
    guide.follow()


def test_onboard_a_team(guide, kubectl):
    guide.follow()
    assert kubectl.json("get", "gates", "--all-namespaces")["items"] == []


def test_only_names_times_and_what_is_left_out_may_differ_from_a_guide():
    shown = "Error: ... Job shop/dump-x7k2p failed\n  after 6s"

    assert match(shown, "Error: denied: Job shop/dump-bcdfg failed after 1m2s\n")
    assert not match(shown, "Error: denied: Job shop/dump-bcdfg passed after 6s")
    assert not match(shown, "Error: denied: Job shop/dump-bcdfg failed after 6s\nWarning: more")
