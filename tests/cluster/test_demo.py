"""The demo, as a newcomer runs it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hack import ROOT
from hack.cluster import Cluster
from hack.network import free_port
from tests.cluster.support.commands import streaming
from tests.cluster.support.kubectl import Kubectl

STORY = (
    *("check database-ready failed", "deployment.apps/shop created", "check backup", '"database" deleted'),
    *("would be denied if created now", "needs 1 approval", "Approved run", "secret/api-key created"),
)


def demo(*flags, **env):
    return streaming("-m", "hack.demo", *flags, program=sys.executable, cwd=ROOT, env=env)


def assert_told(text):
    assert re.search(".*".join(map(re.escape, STORY)), text, re.DOTALL), text
    assert "Traceback" not in text


def assert_nothing_left(shown):
    assert not Cluster(f"demo-{shown.process.pid}").state.exists()
    url = re.search(r"holdfast run --url \S+", shown.text)[0]
    assert url not in subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def path_without_unshare(tmp_path):
    for folder in map(Path, os.environ["PATH"].split(os.pathsep)):
        for program in folder.glob("*"):
            if program.name != "unshare" and not (tmp_path / program.name).is_symlink():
                (tmp_path / program.name).symlink_to(program)
    return str(tmp_path)


def test_it_tells_its_story_with_a_real_backup_and_leaves_nothing():
    with demo() as shown:
        assert shown.wait(500) == 0, shown.text
    assert_told(shown.text)
    assert "statefulset/database" in shown.text
    assert_nothing_left(shown)


def test_without_a_node_it_says_what_is_missing_and_can_stay_to_be_played_with(path_without_unshare):
    with demo("--stay", PATH=path_without_unshare) as shown:
        shown.shows("holdfast waive demo-shop", timeout=300)
        way_in, *steps = shown.text.partition("In another terminal, try:\n")[2].splitlines()[1:]
        played = subprocess.run(
            shlex.split(way_in), input="\n".join(steps), cwd=ROOT, capture_output=True, text=True, check=False
        )
        os.killpg(shown.process.pid, signal.SIGINT)
        assert shown.wait() == 0, shown.text
    assert "A node needs:\n  - unshare and nsenter" in shown.text
    assert_told(shown.text)
    assert "check database-ready failed" in played.stderr
    assert "waives every check of policy demo-shop" in played.stdout
    assert_nothing_left(shown)


def test_on_the_users_cluster_it_removes_only_what_it_made_even_after_ctrl_c():
    with Cluster(f"users-{os.getpid()}", node=False) as theirs:
        kubectl = Kubectl("--kubeconfig", theirs.kubeconfig, "--cache-dir", theirs.state / "kubectl-cache")
        flags = ("--use-current-kubeconfig", "--url", f"https://127.0.0.1:{free_port()}")

        def contents():
            return kubectl(
                "get", "namespaces,crds,validatingwebhookconfigurations,validatingadmissionpolicies", "-o", "name"
            ).stdout

        kubectl("create", "namespace", "holdfast-jobs")
        before = contents()
        with demo(*flags, KUBECONFIG=str(theirs.kubeconfig)) as shown:
            shown.shows("# 3. Deleting the database", timeout=300)
            os.killpg(shown.process.pid, signal.SIGINT)
            assert shown.wait() == 130, shown.text
        assert "deployment.apps/shop created" in shown.text
        assert "Traceback" not in shown.text
        assert contents() == before
        assert_nothing_left(shown)

        kubectl("create", "namespace", "holdfast-system")
        with demo(*flags, KUBECONFIG=str(theirs.kubeconfig)) as refused:
            assert refused.wait() == 2
        assert "already has: namespace/holdfast-system" in refused.text
        assert kubectl.exists("namespace", "holdfast-system")
