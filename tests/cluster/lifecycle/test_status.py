"""A policy's status and Events tell the truth, and nothing is visible in logs alone."""

import pytest
import yaml

from tests.cluster.lifecycle.support import event, needs, runs_reach, secret, status_reaches
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, job_check, manifest
from tests.cluster.support.outcomes import denial
from tests.cluster.support.waiting import eventually
from webhook.kube.errors import ApiError
from webhook.kube.resources import CONFIG_MAPS, POLICIES, RUNS

RBAC = "rbac.authorization.k8s.io/v1"


def ready(holdfast, policy):
    (condition,) = holdfast.policy(policy)["status"]["conditions"]
    return condition


def test_ready_is_for_this_generation_goes_false_while_no_replica_serves_and_comes_back(
    gate, holdfast, here, namespace
):
    policy = gate(CONFIG_MAP, preDeleteChecks=[NEVER])
    first = ready(holdfast, policy)
    gate(CONFIG_MAP, preDeployChecks=[NEVER])
    denial(here.apply(config_map(namespace), check=False))
    assert (first["observedGeneration"], ready(holdfast, policy)["observedGeneration"]) == (1, 2)

    holdfast.webhook.kill()
    eventually(lambda: ready(holdfast, policy)["status"] == "False")
    down = ready(holdfast, policy)
    assert (down["reason"], down["observedGeneration"]) == ("WebhookUnavailable", 2)
    assert "connection refused" in down["message"]
    eventually(lambda: holdfast.controller.metric("holdfast_policy_ready", policy=policy) == 0)

    holdfast.webhook.start()
    here("wait", f"gatepolicy/{policy}", "--for=condition=Ready", "--timeout=90s")
    denial(here.apply(config_map(namespace), check=False))


def test_a_missing_permission_here_names_the_rule_before_any_request_and_clears_when_it_is_granted(
    gate, holdfast, cluster, here, namespace
):
    groups = ["holdfast.dev", "admissionregistration.k8s.io", "coordination.k8s.io", "batch"]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {
            "apiGroups": [""],
            "resources": ["secrets", "events", "pods", "namespaces", "serviceaccounts"],
            "verbs": ["*"],
        },
    ]
    here.apply(manifest(RBAC, "ClusterRole", None, namespace, rules=rules))
    holdfast.controller.restart(f"--kubeconfig={cluster.user_kubeconfig(namespace, cluster_role=namespace)}")
    database = {"name": "database", "group": "apps", "kind": "StatefulSet", "namespace": namespace}
    policy = gate(CONFIG_MAP, preDeployChecks=[database])

    (entry,) = status_reaches(holdfast, policy, "failedClusters")
    message = entry["failureMessage"]
    assert entry["clusterRef"] == {"name": "in-cluster"}
    assert message.startswith(f"check database: Holdfast may not read statefulsets.apps in namespace {namespace}")
    assert entry["lastFailureTime"]
    assert holdfast.webhook.metric("holdfast_decisions_total", policy=policy) == 0

    rule = yaml.safe_load(message[message.index("{") : message.index("}") + 1])
    here.apply(manifest(RBAC, "ClusterRole", None, namespace, rules=[*rules, rule]))
    status_reaches(holdfast, policy, "failedClusters", 0)


def test_a_job_that_would_be_refused_and_a_mistyped_kind_show_before_any_request(gate, holdfast, here, namespace):
    missing = f"{namespace}-jobs"
    policy = gate(CONFIG_MAP, preDeployChecks=[job_check("true", "backup", namespace=missing)])
    typo = gate(CONFIG_MAP, name=f"{namespace}-typo", preDeleteChecks=[{"name": "db", "kind": "Secrett"}])

    (entry,) = status_reaches(holdfast, policy, "failedClusters")
    assert entry["failureMessage"].startswith(f"check backup: its Job was refused in namespace {missing}: ")
    assert "no kind Secrett" in status_reaches(holdfast, typo, "failedClusters")[0]["failureMessage"]

    assert "its Job was refused" in denial(here.apply(config_map(namespace), check=False))
    status_reaches(holdfast, policy, "recentFailures")
    assert holdfast.policy(policy)["status"]["failedClusters"] == [entry]

    here("create", "namespace", missing)
    status_reaches(holdfast, policy, "failedClusters", 0)
    here("delete", "namespace", missing, "--wait=false")


def test_a_refused_job_that_depends_on_its_target_shows_after_the_first_request_and_clears(
    gate, holdfast, here, namespace
):
    no_jobs = {
        "matchConstraints": {
            "resourceRules": [
                {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        },
        "validations": [{"expression": "false", "message": "no Jobs here"}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    version = "admissionregistration.k8s.io/v1"
    rule = [
        manifest(version, "ValidatingAdmissionPolicy", None, namespace, spec=no_jobs),
        manifest(version, "ValidatingAdmissionPolicyBinding", None, namespace, spec=binding),
    ]
    here.apply(rule)
    check = job_check("true")
    check["jobCheck"]["pod"]["containers"][0]["env"] = [{"name": "MODE", "value": "$[[ target.data.mode ]]"}]
    policy = gate(CONFIG_MAP, preDeployChecks=[check])
    eventually(lambda: here("create", "job", "try", "--image=none", "--dry-run=server", check=False).returncode)

    assert "no Jobs here" in denial(here.apply(config_map(namespace, mode="fast"), check=False))
    assert "no Jobs here" in status_reaches(holdfast, policy, "failedClusters")[0]["failureMessage"]
    runs_reach(holdfast, policy, "Error")

    here("delete", "-f", "-", stdin=rule)
    status_reaches(holdfast, policy, "failedClusters", 0)


def test_denials_are_events_and_metrics_and_the_last_ten_are_on_the_policy_even_if_the_controller_was_down(
    gate, holdfast, here, namespace
):
    here.apply(config_map(namespace))
    policy = gate(CONFIG_MAP, preDeployChecks=[NEVER], preDeleteChecks=[NEVER])

    denial(here("delete", "configmap/settings", check=False))
    (failure,) = status_reaches(holdfast, policy, "recentFailures")
    assert (failure["phase"], failure["check"], failure["target"]["name"]) == ("PreDelete", "never", "settings")
    assert f"Delete by admin: policy {policy}, check never failed" in here("describe", "configmap/settings").stdout
    assert holdfast.webhook.metric("holdfast_findings_total", policy=policy, phase="PreDelete", effect="Denied") == 1

    holdfast.controller.kill()
    for number in range(12):
        with pytest.raises(ApiError, match="the gate is shut"):
            holdfast.api.create(CONFIG_MAPS, config_map(namespace, f"new-{number}"))
    eventually(lambda: len(holdfast.events(policy, "Denied")) == 13)
    assert "the gate is shut" in here("events", "--for=configmap/new-0").stdout
    holdfast.controller.start()

    times = [each["time"] for each in status_reaches(holdfast, policy, "recentFailures", 10)]
    assert times == sorted(times, reverse=True)
    assert holdfast.policy(policy)["status"]["failedClusters"] == []


def test_a_cluster_scoped_target_has_its_events_in_default_and_its_job_in_the_jobs_namespace(
    gate, holdfast, kubectl, namespace
):
    roles = {"group": "rbac.authorization.k8s.io", "kind": "ClusterRole"}
    policy = gate(roles, match={"names": [namespace]}, preDeployChecks=[job_check("exit 4")])

    message = denial(kubectl.apply(manifest(RBAC, "ClusterRole", None, namespace), check=False))

    assert "Job holdfast-jobs/job-" in message
    for reason in ("Waiting", "RunFailed", "Denied"):
        assert event(holdfast, policy, reason)["metadata"]["namespace"] == "default"
    assert "exited 4" in kubectl("events", f"--for=clusterrole/{namespace}", "-n", "default").stdout
    assert len(status_reaches(holdfast, policy, "recentFailures")) == 1


def test_a_pass_that_nobody_uses_expires_with_an_event_and_the_refused_delete_is_never_carried_out(
    gate, holdfast, here, namespace, latch
):
    here.apply(config_map(namespace))
    policy = gate(CONFIG_MAP, preDeleteChecks=[latch.check("backup")], maxWait="0s", validFor="1s")
    latch.open()

    assert "has not finished" in here("delete", "configmap/settings", check=False).stderr
    assert "no request used it within 1s" in event(holdfast, policy, "PassExpired")["message"]
    assert runs_reach(holdfast, policy, "Passed")[0]["status"]["expired"]
    assert "finalizers" not in here.json("get", "configmap/settings")["metadata"]

    assert "has not finished" in here("delete", "configmap/settings", check=False).stderr
    assert [run["spec"]["attempt"] for run in holdfast.runs(policy)] == [1, 2]


def test_runs_restored_from_a_backup_are_cancelled_and_decide_nothing(gate, holdfast, here, namespace):
    here.apply(config_map(namespace))
    spec = {"preDeleteChecks": [needs(namespace, "go", timeout="5m"), job_check("true")], "maxWait": "0s"}
    policy = gate(CONFIG_MAP, **spec)
    here("delete", "configmap/settings", check=False)
    (backup,) = runs_reach(holdfast, policy, "Running")
    holdfast.api.delete(POLICIES, "", policy)
    runs_reach(holdfast, policy, "Cancelled")
    holdfast.api.delete(RUNS, "", backup["metadata"]["name"])

    gate(CONFIG_MAP, **spec)
    here.apply(secret(namespace, "go"))
    holdfast.api.create(RUNS, backup | {"metadata": {key: backup["metadata"][key] for key in ("name", "labels")}})

    (restored,) = runs_reach(holdfast, policy, "Cancelled")
    assert "restored from a backup" in restored["status"]["message"]
    assert here.json("get", "jobs")["items"] == []
    message = here("delete", "configmap/settings", check=False).stderr
    assert "has not finished" in message
    assert backup["metadata"]["name"] not in message
