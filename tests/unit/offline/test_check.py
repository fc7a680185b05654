import pytest

from tests.unit.admission.world import JOB, NEVER, SOURCE, make, namespace, policy_object, waiver, web
from webhook.kube.errors import Busy
from webhook.offline.cluster import OfflineCluster

CHECK = "check -f web.yaml -p policy.yaml --state state.yaml"
LOW = {
    "name": "low",
    "metricSource": SOURCE,
    "metricQueries": [{"name": "rate", "query": "up"}],
    "require": [{"rule": "metrics.rate < 1"}],
}


def rule(text):
    return {"name": "rule", "require": [{"rule": text}]}


@pytest.fixture
def given(write):
    def given(*checks, target=None, state=("",), **spec):
        write("web.yaml", target or web())
        write("state.yaml", *state)
        write("policy.yaml", policy_object(preDeployChecks=list(checks), **spec))

    return given


def test_a_denial_is_not_hidden_by_on_dry_run(given, holdfast):
    given(NEVER, onDryRun="Warn")
    denial = "Deny: CREATE Deployment shop/web\n  policy shop, check never failed: Deployment shop/web: no\n"
    assert holdfast(CHECK) == (1, denial)


def test_jobs_are_named_and_do_not_make_a_no(given, holdfast):
    given(JOB)
    assert holdfast(CHECK) == (0, "Admit: CREATE Deployment shop/web\n  Job not run: policy shop, check job\n")


def test_a_check_that_would_wait_is_a_no(given, holdfast):
    given({"name": "flag", "kind": "ConfigMap", "timeout": "1m"}, JOB)
    code, result = holdfast(f"{CHECK} -o json")
    (item,) = result["items"]
    assert (code, result["admitted"], item["decision"], item["jobsNotRun"][0]["check"]) == (1, False, "Wait", "job")
    assert "found no ConfigMap" in item["message"]


def test_an_object_in_the_state_makes_an_update(given, holdfast):
    given(rule("oldTarget.spec.replicas == 3 && target.status.ok"), state=[web(replicas=3, status={"ok": True})])
    assert holdfast(CHECK) == (0, "Admit: UPDATE Deployment shop/web\n")
    given(NEVER, state=[web()])
    assert "no policy gates this request: the revision is unchanged" in holdfast(CHECK)[1]


def test_an_unchanged_object_is_admitted_with_word_of_each_policy_that_did_not_look(given, write, holdfast):
    given(state=[web()], target=web(labels={"tier": "gold"}))
    labels = policy_object("labels", includeFields=["/metadata/labels"], preDeployChecks=[rule("true")])
    elsewhere = policy_object("elsewhere", match={"namespaces": ["bank"]}, preDeployChecks=[NEVER])
    write("policy.yaml", policy_object(preDeployChecks=[NEVER]), labels, elsewhere)
    assert holdfast(CHECK) == (
        0,
        "Admit: UPDATE Deployment shop/web\n  note: policy shop ran no check, because this is no change to the stored "
        "object. To see whether that passes: holdfast scan -n shop\n",
    )


@pytest.mark.parametrize("action", ["Audit", "Warn"])
def test_a_failure_that_is_admitted_says_why(given, holdfast, action):
    given(NEVER, action=action)
    code, text = holdfast(CHECK)
    assert (code, text.splitlines()[0]) == (0, "Admit: CREATE Deployment shop/web")
    assert "with the action Deny that would stop this request" in text


def test_a_delete_judges_the_stored_object_and_a_namespaces_contents(given, write, holdfast):
    given(state=[web(replicas=3)], preDeleteChecks=[rule("target.spec.replicas < 2")])
    assert holdfast(f"{CHECK} --delete")[0] == 1
    write("web.yaml", namespace())
    assert "Deployment shop/web: policy shop, check rule failed" in holdfast(f"{CHECK} --delete")[1]


def test_policies_and_waivers_may_come_from_the_state(given, holdfast):
    given(state=[policy_object(preDeployChecks=[NEVER]), waiver().to_json()])
    line = "check -f web.yaml --state state.yaml --now"
    assert holdfast(f"{line} 2030-01-02T04:00:00Z")[0] == 0
    assert holdfast(f"{line} 2030-01-02T04:00:00-01:00")[0] == 1


def test_a_policy_that_is_being_deleted_is_not_in_force(given, holdfast):
    going = policy_object("going", preDeployChecks=[NEVER])
    going["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    given(JOB, state=[going])
    assert holdfast(CHECK)[0] == 0


def test_a_manifest_gets_a_namespace_and_a_user(given, holdfast):
    given(rule("request.userInfo.username == 'ci'"), target=web(namespace=""), match={"namespaces": ["shop"]})
    assert holdfast(CHECK)[1].startswith("Admit: CREATE Deployment default/web\n  note: no policy gates")
    assert holdfast(f"{CHECK} -n shop")[0] == 1
    assert holdfast(f"{CHECK} -n shop --as ci")[0] == 0


def test_a_custom_kind_is_served_only_if_the_state_knows_it(given, holdfast):
    none = {"name": "none", "group": "example.com", "kind": "Widget", "namespace": "shop", "expect": "None"}
    given(none)
    assert "the state has no kind Widget in group example.com" in holdfast(CHECK)[1]
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "spec": {"group": "example.com", "names": {"kind": "Widget"}}}
    for evidence in (make("Widget", namespace="other"), make("CustomResourceDefinition") | crd):
        given(none, state=[evidence])
        assert holdfast(CHECK)[0] == 0


@pytest.mark.parametrize(("namespace_of_widget", "code"), [("", 0), ("shop", 0), ("other", 1)])
def test_a_namespace_does_not_narrow_a_cluster_scoped_custom_kind(given, holdfast, namespace_of_widget, code):
    exists = {"name": "exists", "group": "example.com", "kind": "Widget", "namespace": "shop"}
    given(exists, state=[make("Widget", namespace=namespace_of_widget)])
    assert holdfast(CHECK)[0] == code


def test_rules_see_the_real_request_and_not_a_dry_run(given, holdfast):
    given(NEVER | {"when": "!request.dryRun && request.name == 'web'"})
    assert holdfast(CHECK)[0] == 1


def test_a_manifest_in_another_version_than_its_policy_judges_cannot_be_told(given, holdfast):
    resources = [{"group": "example.com", "kind": "Widget", "version": "v2"}]
    given(NEVER, target=make("Widget"), match={"resources": resources})
    code, output = holdfast(CHECK)
    assert (code, "policy shop judges version v2" in output) == (2, True)


@pytest.mark.parametrize(
    ("state", "code", "said"), [([web()], 1, "still guards Deployment shop/web"), ([""], 0, "Admit")]
)
def test_deleting_a_protected_policy_is_judged_by_what_it_guards(given, holdfast, state, code, said):
    given(state=state, preDeleteChecks=[NEVER], deletionProtection=True)
    actual, output = holdfast("check --delete -f policy.yaml -p policy.yaml --state state.yaml")
    assert (actual, said in output) == (code, True)


def test_a_busy_api_server_is_no_answer(given, holdfast, monkeypatch):
    select = OfflineCluster.select

    def busy_for_config_maps(cluster, selection, timeout):
        if selection.kind == "ConfigMap":
            raise Busy("too many requests")
        return select(cluster, selection, timeout)

    monkeypatch.setattr(OfflineCluster, "select", busy_for_config_maps)
    given({"name": "flag", "kind": "ConfigMap"})
    code, output = holdfast(CHECK)
    assert (code, "too many requests" in output) == (2, True)


def test_a_namespace_selector_needs_the_namespace(given, write, holdfast):
    given(NEVER, match={"namespaceSelector": {"matchLabels": {"env": "prod"}}})
    assert holdfast(CHECK)[0] == 2
    write("web.yaml", namespace(labels={"env": "prod"}), web())
    assert holdfast(CHECK)[0] == 1


def test_string_data_is_judged_as_the_server_stores_it(given, holdfast):
    given(rule("target.data.key == 'YQ=='"), kind="Secret", target=make("Secret", stringData={"key": "a"}))
    assert holdfast(CHECK)[0] == 0


@pytest.mark.parametrize(
    ("value", "code"),
    [("rate=0.5", 0), ("rate=2", 1), ("rate=NaN", 1), ("rate=NoData", 1), ("rate=0,5", 2), ("rat=0", 2), ("rate", 2)],
)
def test_a_metric_can_be_given(given, holdfast, value, code):
    given(LOW)
    assert holdfast(f"{CHECK} --metric {value}")[0] == code


@pytest.mark.parametrize(
    ("file", "content", "flags", "cause"),
    [
        ("web.yaml", "", "", "found no Kubernetes object in web.yaml"),
        ("web.yaml", web(labels={"v": 1}), "", "web.yaml:5: metadata.labels.v: must be a string"),
        ("web.yaml", {"kind": "Pod", "apiVersion": "v1"}, "", "metadata.name: is required"),
        ("web.yaml", web() | {"kind": "DEPLOYMENT"}, "", "did you mean Deployment, in the group apps?"),
        ("web.yaml", web() | {"apiVersion": "v1"}, "", "did you mean Deployment, in the group apps?"),
        ("web.yaml", make("Widget") | {"kind": "Widget."}, "", "web.yaml:2: kind: must be ASCII letters"),
        ("web.yaml", web(), "-n other", "is not in the namespace"),
        ("web.yaml", web(), "--now 2030-01-01", "a time and a zone"),
        ("web.yaml", web(), "-f - -p -", "only once"),
        ("web.yaml", web(), "--library gone", "gone: no such file"),
        ("policy.yaml", web(), "", "found no GatePolicy in policy.yaml"),
        ("policy.yaml", policy_object(), "", "has no checks"),
        ("state.yaml", waiver().to_json() | {"kind": "GateWavier"}, "", "did you mean GateWaiver?"),
    ],
)
def test_bad_input_exits_2_with_its_cause(given, write, holdfast, file, content, flags, cause):
    given(NEVER)
    write(file, content)
    code, output = holdfast(f"{CHECK} {flags}")
    assert code == 2
    assert cause in output


def test_without_a_state_or_a_kubeconfig_it_cannot_tell(given, holdfast):
    given(NEVER)
    assert holdfast("check -f web.yaml --kubeconfig gone") == (2, "error: the kubeconfig gone does not exist\n")
