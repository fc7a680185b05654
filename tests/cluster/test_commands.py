"""status, waive and rerun, as the person on call uses them."""

import itertools
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

from hack.cluster import Cluster
from hack.network import free_port
from tests.cluster.support.commands import held_job, release, streaming
from tests.cluster.support.holdfast import HOLDFAST
from tests.cluster.support.manifests import CONFIG_MAP, DEPLOYMENT, NEVER, config_map, deployment, job_check
from tests.cluster.support.waiting import eventually
from webhook.cli.session import Session
from webhook.cli.targets import resolve

EVERY_COMMAND = [
    ("status",),
    ("status", "--watch"),
    ("wait", "cm/settings"),
    ("waive", "*", "--for=1m", "--reason=test"),
    ("rerun", f"{'0' * 32}-1"),
    ("logs", f"{'0' * 32}-1"),
]


def hint(output, purpose):
    return shlex.split(re.search(rf"{purpose}: (.*)", output)[1])


def test_a_denial_is_shown_with_a_command_that_gets_past_it(gate, holdfast, kubectl, cluster, namespace):
    policy = gate(DEPLOYMENT, preDeployChecks=[NEVER])
    assert kubectl.apply(deployment(namespace), check=False).returncode == 1
    eventually(lambda: holdfast.policy(policy)["status"].get("recentFailures"))

    shown = holdfast.cli("--kubeconfig", cluster.kubeconfig, "status").stdout

    assert shown.startswith("All namespaces: nothing is waiting, 1 failed in the last hour.\n")
    assert f"Deployment {namespace}/web before deploy: Denied" in shown
    assert "the gate is shut" in shown
    assert "\x1b" not in shown
    assert holdfast.cli.json("status", "-n", "elsewhere")["failures"] == []
    bypass = hint(shown, "bypass")
    assert bypass[1:3] == ["--kubeconfig", str(cluster.kubeconfig)]

    waived = holdfast.cli(*bypass[1:]).stdout

    eventually(lambda: "WHY" in kubectl.apply(deployment(namespace), check=False).stderr)
    assert kubectl.exists("deployment", "web", "-n", namespace)
    assert kubectl.apply(deployment(namespace, "other"), check=False).returncode == 1
    (waiver,) = holdfast.cli.json("status", "deployment", "web", "-n", namespace)["waivers"]
    assert waiver["target"] == {"group": "apps", "kind": "Deployment", "namespace": namespace, "name": "web"}
    kubectl(*hint(waived, "To end it early")[1:])
    assert kubectl.json("get", "gatewaivers")["items"] == []


def test_a_held_delete_is_shown_with_its_running_log_in_a_pipe_and_a_terminal(gate, holdfast, kubectl, namespace):
    kubectl.apply(config_map(namespace))
    policy = gate(CONFIG_MAP, preDeleteChecks=[held_job(r"printf '[red]copying\033[2J rows\n'", "backup")])

    with streaming("status", "--watch", "-n", namespace) as pipe:
        pipe.shows("nothing is waiting")
        delete = kubectl.start("delete", "configmap", "settings", "-n", namespace)
        pipe.shows(f"ConfigMap {namespace}/settings before delete, policy {policy}: check backup | [red]copying rows")

        (run,) = holdfast.cli.json("status", "cm/settings", "-A")["runs"]
        assert (run["result"], run["checks"][0]["log"]) == ("Running", "[red]copying rows")
        with streaming("status", run["name"], "-w", terminal=True, env={"NO_COLOR": "1"}) as screen:
            screen.shows("Ctrl-C stops")
            screen.process.send_signal(signal.SIGINT)
            assert screen.wait() == 130
        assert re.search(r"\[#*-*\] \w+ of 5m", re.sub(r"\x1b\[\d*m", "", screen.text))
        assert "[red]copying rows" in screen.text
        assert not re.search(r"\x1b\[2J|[\[;]3[0-7]m|Traceback", screen.text)
        assert screen.text.rindex("\x1b[?25h") > screen.text.rindex("\x1b[?25l"), "the cursor is shown again"

        release(kubectl, namespace)
        delete.wait()
        pipe.shows(f"run {run['name']} is Passed")
    assert (pipe.text.count("| [red]copying rows"), pipe.text.count("| released")) == (1, 1)
    assert "\x1b" not in pipe.text


def test_the_rerun_that_a_denial_suggests_runs_the_job_again_at_once(gate, holdfast, kubectl, cluster, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[job_check("echo no room; exit 3")])
    denial = kubectl.apply(config_map(namespace), check=False).stderr
    first = re.search(r"holdfast rerun (\S+)", denial)[1]
    assert "| no room" in holdfast.cli("status", f"gaterun/{first}").stdout

    assert "Repeat the deploy" in holdfast.cli("rerun", first).stdout
    kubectl.apply(config_map(namespace), check=False)

    assert [run["spec"]["attempt"] for run in holdfast.runs(policy)] == [1, 2]
    (again,) = holdfast.cli.json("rerun", first)["reruns"]
    assert (again["revoked"]["attempt"], again["revoked"]["revoked"], again["created"]) == (2, True, None)


def test_any_member_leads_to_its_releases_run(gate, holdfast, kubectl, namespace):
    def member(name, release):
        manifest = config_map(namespace, name)
        manifest["metadata"]["labels"] = {"release": release}
        return manifest

    kubectl.apply([member("first", "shop"), member("second", "shop"), member("stranger", "blog")])
    release = {"name": "$[[ target.metadata.labels.release ]]"}
    labelled = {"objectSelector": {"matchExpressions": [{"key": "release", "operator": "Exists"}]}}
    gate(CONFIG_MAP, match=labelled, release=release, preDeleteChecks=[job_check("exit 3")])
    assert kubectl("delete", "cm", "first", "-n", namespace, check=False).returncode == 1

    (run,) = holdfast.cli.json("status", "cm/second", "-n", namespace)["runs"]

    assert (run["target"]["name"], run["release"]) == ("first", {"name": "shop", "version": None})
    assert holdfast.cli.json("status", "cm/second", "-A")["runs"] == [run]
    assert holdfast.cli.json("status", "cm/stranger", "-n", namespace)["runs"] == []
    assert "has no runs" in holdfast.cli("rerun", "cm/stranger", "-n", namespace, check=False).stderr
    assert f"Revoked run {run['name']} (release shop in" in holdfast.cli("rerun", "cm/second", "-n", namespace).stdout


def test_disabled_gates_come_first_even_for_a_user_who_cannot_read_the_switch(
    gate, holdfast, kubectl, cluster, namespace
):
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER])
    kinds = "gatepolicies.holdfast.dev,gateruns.holdfast.dev,gatewaivers.holdfast.dev"
    kubectl("create", "clusterrole", namespace, "--verb=get,list,watch", f"--resource={kinds}")
    viewer = cluster.user_kubeconfig("viewer", cluster_role=namespace)
    holdfast.cli("disable")
    eventually(lambda: holdfast.policy(policy)["status"]["conditions"][0]["reason"] == "Disabled")

    path = {"PATH": f"{Path(HOLDFAST).parent}{os.pathsep}{os.environ['PATH']}"}
    with streaming("holdfast", "status", program="kubectl", env=path) as plugin:
        assert plugin.wait() == 0
    assert plugin.text.startswith("ALL GATES ARE DISABLED")
    seen = holdfast.cli.json("status", "--kubeconfig", viewer)
    assert (seen["disabled"], seen["controllerRunning"], seen["policies"][0]["ready"]) == (True, None, False)


def test_kinds_are_spelled_as_for_kubectl_and_policies_are_completed(gate, holdfast, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER])
    session = Session(None, None)
    for kind in ("deploy", "deployments", "Deployment", "deploy.apps", "deployments.v1.apps"):
        assert str(resolve(session, [f"{kind}/shop"])) == "Deployment default/shop"
    assert str(resolve(session, ["ns", "shop"])) == "Namespace shop"
    assert resolve(session, ["events/a"]).resource.group == ""
    assert resolve(session, ["events.events.k8s.io/a"]).resource.group == "events.k8s.io"
    session.client.close()

    typed = {"_HOLDFAST_COMPLETE": "complete_bash", "COMP_WORDS": "holdfast waive te", "COMP_CWORD": "2"}
    with streaming(env=typed) as tab:
        assert tab.wait() == 0
    assert tab.text.split() == [policy]


def assert_each_says(holdfast, advice, commands, *flags):
    for command in [holdfast.cli.start(*words, *flags) for words in commands]:
        result = command.wait(check=False)
        assert (result.returncode, result.stdout) == (2, ""), result
        assert re.fullmatch(f"error: .*{advice}.*\n", result.stderr), result


def test_waiving_an_object_that_does_not_exist_says_so(gate, holdfast, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER])

    def warning(name):
        return holdfast.cli("waive", policy, f"cm/{name}", "-n", namespace, "--for=1m", "--reason=test").stderr

    assert f"There is no ConfigMap {namespace}/kube-root-ca now" in warning("kube-root-ca")
    eventually(lambda: "There is no" not in warning("kube-root-ca.crt"))


def test_a_mistyped_name_is_refused_in_one_line(gate, holdfast, kubectl, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER])
    typos = [("status", policy[:-1]), ("waive", policy[:-1], "--for=1m", "--reason=test")]
    assert_each_says(holdfast, f"Did you mean {policy}", typos)
    assert_each_says(holdfast, "no resource type 'deplyo'", [("wait", "deplyo/shop")])
    assert kubectl.json("get", "gatewaivers")["items"] == []


def kubeconfig_for(port, folder, scheme="https"):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"{scheme}://127.0.0.1:{port}"}}],
    }
    (folder / "config").write_text(json.dumps(config))
    return folder / "config"


def test_no_cluster_gives_one_line(holdfast, tmp_path):
    nowhere = kubeconfig_for(free_port(), tmp_path)
    assert_each_says(holdfast, "Check that the cluster is up", EVERY_COMMAND, "--kubeconfig", nowhere)


def test_ctrl_c_ends_a_command_quietly_while_the_cluster_is_silent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        for words in EVERY_COMMAND:
            flags = ("--kubeconfig", kubeconfig_for(silent.getsockname()[1], tmp_path))
            with streaming(*words, *flags) as command, silent.accept()[0]:
                command.process.send_signal(signal.SIGINT)
                assert (command.wait(), command.text.strip()) == (130, "")


def test_no_permission_gives_one_line(holdfast, cluster):
    assert_each_says(holdfast, "Ask an admin", EVERY_COMMAND, "--kubeconfig", cluster.user_kubeconfig("nobody"))


def test_every_command_acts_as_the_user_that_is_impersonated(holdfast, kubectl, cluster, namespace):
    commands = [*EVERY_COMMAND, ("disable",), ("enable",)]
    assert_each_says(holdfast, 'User "nobody" cannot', commands, "--as", "nobody")
    assert_each_says(
        holdfast, "Check --as", commands[:1], "--as=ada", "--kubeconfig", cluster.user_kubeconfig("nobody")
    )

    kubectl("create", "clusterrolebinding", namespace, "--clusterrole=cluster-admin", f"--group={namespace}")
    flags = ("--as", "nobody", "--as-group", namespace)
    waived = holdfast.cli(*flags, "waive", "*", "--for=1m", "--reason=test")
    assert hint(waived.stdout, "To end it early")[1:5] == list(flags)
    assert waived.stderr.endswith(", as nobody)\n")


def test_a_command_that_changes_something_names_the_cluster(holdfast, kubectl):
    config = kubectl.json("config", "view", "--minify")
    named = f"Cluster: {config['clusters'][0]['cluster']['server']} (context {config['current-context']})\n"
    for words in (("waive", "*", "--for=1m", "--reason=test"), ("disable",), ("enable",)):
        result = holdfast.cli(*words, "-o", "json")
        assert (type(json.loads(result.stdout)), result.stderr) == (dict, named)


def test_check_says_that_it_is_the_user_who_may_not_read(gate, holdfast, kubectl, cluster, namespace, tmp_path):
    gate(CONFIG_MAP, preDeployChecks=[{"name": "web", "group": "apps", "kind": "Deployment", "namespace": namespace}])
    kinds = "gatepolicies.holdfast.dev,gatewaivers.holdfast.dev,configmaps"
    kubectl("create", "clusterrole", namespace, "--verb=get,list", f"--resource={kinds}")
    (tmp_path / "map.json").write_text(json.dumps(config_map(namespace)))

    for kubeconfig, missing in (
        (cluster.user_kubeconfig("nobody"), "gatewaivers"),
        (cluster.user_kubeconfig("author", cluster_role=namespace), "deployments"),
    ):
        result = holdfast.cli("check", "-f", tmp_path / "map.json", "--kubeconfig", kubeconfig, check=False)
        said = result.stdout + result.stderr
        assert (f"you may not read {missing}" in said, "Holdfast may not" in said) == (True, False), said


def test_disable_outlasts_an_api_server_that_asks_it_to_come_back(gate, holdfast, kubectl, namespace, tmp_path):
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER])
    turns = itertools.count()

    class EveryOtherIsThrottled(BaseHTTPRequestHandler):
        """Answers as API Priority and Fairness does, and passes the rest on to the real API server."""

        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            code, content = 429, b"Too many requests, please try again later.\n"
            if next(turns) % 2:
                content_type = self.headers.get("Content-Type", "application/json")
                answer = holdfast.api.request(self.command, unquote(self.path), body, content_type=content_type)
                code, content = 200, json.dumps(answer).encode()
            self.send_response(code)
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), EveryOtherIsThrottled) as busy:
        threading.Thread(target=busy.serve_forever, daemon=True).start()
        holdfast.controller.stop()
        try:
            lifted = holdfast.cli.json("disable", "--kubeconfig", kubeconfig_for(busy.server_port, tmp_path, "http"))
        finally:
            busy.shutdown()

    assert lifted == {"disabled": True, "lifted": [policy]}
    eventually(lambda: kubectl.apply(config_map(namespace), check=False).returncode == 0)


def test_no_crds_give_one_line(holdfast):
    with Cluster(f"bare-{os.getpid()}", node=False) as bare:
        assert_each_says(holdfast, "Install its chart", EVERY_COMMAND, "--kubeconfig", bare.kubeconfig)


def test_a_closed_pipe_ends_a_command_quietly_and_not_as_a_failed_check(holdfast):
    reader, writer = os.pipe()
    os.close(reader)
    commands = [*EVERY_COMMAND[:4], ("status", "-o", "json")]
    started = [subprocess.Popen([HOLDFAST, *words], stdout=writer, stderr=subprocess.PIPE) for words in commands]
    os.close(writer)
    assert [(each.communicate(timeout=90)[1], each.returncode) for each in started] == [(b"", 141)] * len(commands)


def test_a_watch_ends_when_its_reader_does(holdfast):
    pipeline = f"{HOLDFAST} status --watch -o json | head -1"
    done = subprocess.run(pipeline, shell=True, capture_output=True, text=True, timeout=90, check=True)
    assert (json.loads(done.stdout)["policies"], done.stderr) == ([], "")
