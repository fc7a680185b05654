from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.unit.admission.world import ALWAYS, JOB, NEVER, SOURCE, make, namespace, policy_object, waiver, web

DOCS = Path(__file__).parents[3] / "docs/reference/testing.md"
FLAG = {"name": "flag", "kind": "ConfigMap"}
EAST = FLAG | {"clusters": [{"name": "east", "secretRef": {"namespace": "fleet", "name": "east"}}]}
LOW = {
    "name": "low",
    "metricSource": SOURCE,
    "metricQueries": [{"name": "rate", "query": "up"}],
    "require": [{"rule": "metrics.rate < 1"}],
}
PASSED = 0, "1 passed, 0 failed\n"
SECOND = JOB | {"name": "second"}


@pytest.fixture
def run(write, holdfast):
    def run(spec, case, flags=""):
        case = {"name": "case", "request": {"object": web()}, "expect": {"decision": "Admit"}} | case
        test = {"apiVersion": "holdfast.dev/v1alpha1", "kind": "GateTest", "policies": [policy_object(**spec)]}
        write("a_test.yaml", test | {"now": "2030-01-02T03:04:05Z", "cases": [case]})
        return holdfast(f"test . {flags}")

    return run


def ends(**results):
    return {"jobs": {name: {"result": result, "message": "its log"} for name, result in results.items()}}


def test_the_documented_example_passes(write, holdfast):
    policy, test = (block.partition("```")[0] for block in DOCS.read_text().split("```yaml\n")[1:3])
    write("gates/policy.yaml", policy)
    write("gates/policy_test.yaml", test)
    assert holdfast("test gates") == (0, "3 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("checks", "case", "expect"),
    [
        ([JOB], {}, {"decision": "Wait", "jobs": ["job"]}),
        ([JOB, SECOND], ends(job="Passed", second="Passed"), {"decision": "Admit", "warnings": []}),
        ([JOB, SECOND], ends(job="Passed"), {"decision": "Wait", "message": "check second"}),
        ([JOB, SECOND], ends(job="Failed"), {"decision": "Deny", "message": "failed: its log", "jobs": ["job"]}),
        ([JOB], {"outcomes": {"job": {"result": "Passed"}}}, {"decision": "Admit", "started": ["job"]}),
        ([JOB, SECOND], ends(job="Passed") | {"outcomes": {"second": {"result": "Error"}}}, {"decision": "Deny"}),
        ([JOB, NEVER], ends(job="Passed"), {"decision": "Deny", "jobs": []}),
        ([FLAG | {"timeout": "1m"}, JOB], ends(job="Passed"), {"decision": "Wait", "jobs": []}),
        ([FLAG | {"timeout": "1m"}, JOB], ends(job="Passed") | {"state": [make("ConfigMap")]}, {"decision": "Admit"}),
        ([JOB], {"request": {"object": web(), "dryRun": True}}, {"decision": "Admit", "warnings": "it is a Job"}),
        ([NEVER], {"request": {"object": web(), "oldObject": web()}}, {"decision": "Admit"}),
        ([NEVER], {"state": [waiver().to_json()]}, {"decision": "Admit", "warnings": ["incident 7"]}),
        ([NEVER], {"state": [waiver().to_json()], "now": "2031-01-01T00:00:00Z"}, {"decision": "Deny"}),
        ([LOW], {"metrics": {"rate": 0}}, {"decision": "Admit"}),
        ([LOW], {"metrics": {"rate": "NaN"}}, {"decision": "Deny", "message": "NaN"}),
        ([LOW], {"metrics": {"rate": "NoData"}}, {"decision": "Deny", "message": "no data"}),
        ([LOW], {"metrics": {"rate": [0, 0]}}, {"decision": "Deny", "message": "2 series"}),
        ([LOW | {"onError": "Pass"}], {"metrics": {"rate": "Unreachable"}}, {"decision": "Admit"}),
        ([EAST], {"clusters": {"east": {"state": [make("ConfigMap")]}}}, {"decision": "Admit"}),
        ([EAST], {"clusters": {"east": {"unreachable": True}}}, {"decision": "Deny", "message": "cluster east"}),
        (
            [NEVER],
            {"request": {"object": web(), "oldObject": web("web:2")}, "healthyRevisions": [web()]},
            {"decision": "Admit", "warnings": "rollback"},
        ),
    ],
)
def test_a_case_gets_the_webhooks_decision(run, checks, case, expect):
    assert run({"preDeployChecks": checks, "allowRollback": True}, case | {"expect": expect}) == PASSED


GONE = {"name": "gone", "group": "apps", "kind": "Deployment", "expect": "None"}


@pytest.mark.parametrize(
    ("spec", "case", "result"),
    [
        ({"validateHealths": [GONE]}, {"phase": "PostDeploy"}, "Failed"),
        ({"postDeleteChecks": [GONE]}, {"phase": "PostDelete"}, "Passed"),
        ({"postDeleteChecks": [GONE]}, {"phase": "PostDeploy"}, "NotRun"),
        ({"validateHealths": [JOB]}, {"phase": "PostDeploy"} | ends(job="Error"), "Error"),
        ({"validateHealths": [JOB | {"when": "false"}]}, {"phase": "PostDeploy"}, "Passed"),
    ],
)
def test_a_phase_judges_the_checks_that_come_after(run, spec, case, result):
    assert run(spec, case | {"expect": {"result": result}}) == PASSED


def rollout(available):
    status = {"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "availableReplicas": available}
    return web(replicas=3, status=status, metadata={"generation": 1})


@pytest.mark.parametrize(
    ("check", "target", "expect"),
    [
        (ALWAYS, rollout(0), {"result": "Failed", "message": "check always: Deployment shop/web is Progressing"}),
        (ALWAYS, rollout(3), {"result": "Passed"}),
        (ALWAYS, web(metadata={"generation": 2}), {"result": "Passed"}),
        (ALWAYS, rollout(3) | {"metadata": web(metadata={"generation": 2})["metadata"]}, {"result": "Failed"}),
        (ALWAYS | {"waitForHealthy": False}, rollout(0), {"result": "Passed"}),
        (JOB, rollout(0), {"result": "Failed", "jobs": []}),
        (JOB, rollout(3), {"result": "Running", "jobs": ["job"]}),
        (ALWAYS, web(metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}), {"result": "NotRun"}),
        ({"name": "at", "require": [{"rule": "now.getMinutes() > 4"}]}, web(), {"result": "Failed"}),
    ],
)
def test_a_case_after_a_deploy_waits_for_health_as_the_controller_does(run, check, target, expect):
    case = {"phase": "PostDeploy", "request": {"object": target}, "expect": expect}
    assert run({"validateHealths": [check]}, case) == PASSED


@pytest.mark.parametrize(
    ("checks", "case", "result"),
    [
        ([GONE], {"state": [web()]}, "Passed"),
        ([NEVER], {"state": [web()], "request": {"object": namespace()}}, "Failed"),
        ([NEVER | {"when": "false"}], {}, "Passed"),
        ([NEVER | {"when": "target.no.such == 1"}], {}, "Error"),
        ([NEVER], {"state": [waiver().to_json()]}, "Passed"),
    ],
)
def test_a_case_after_a_delete_takes_the_delete_as_done(run, checks, case, result):
    spec = {"preDeleteChecks": [LOW], "postDeleteChecks": checks}
    assert run(spec, case | {"phase": "PostDelete", "expect": {"result": result}}) == PASSED


RELEASE = {"release": {"name": "shop", "version": "$[[ variables.image ]]"}}
IMAGE = {"variables": [{"name": "image", "expression": "target.spec.template.spec.containers[0].image"}]}


@pytest.mark.parametrize(
    ("checks", "case", "expect"),
    [
        ([JOB], ends(job="Passed"), {"decision": "Admit", "jobs": ["job"]}),
        ([JOB], ends(job="Failed"), {"decision": "Deny", "message": "the rest of release shop web:1"}),
        ([JOB, FLAG | {"timeout": "1m"}], ends(job="Passed"), {"decision": "Wait", "message": "check flag"}),
        ([JOB | {"when": "release.version != 'web:1'"}], {}, {"decision": "Admit", "jobs": []}),
        ([JOB | {"when": "namespaceObject.metadata.name == request.namespace"}], {}, {"decision": "Deny"}),
        (
            [JOB | {"when": "namespaceObject.metadata.name == request.namespace"}],
            {"state": [namespace()]},
            {"decision": "Wait", "jobs": ["job"]},
        ),
    ],
)
def test_a_case_may_be_of_a_release(run, checks, case, expect):
    assert run({"preDeployChecks": checks} | RELEASE | IMAGE, case | {"expect": expect}) == PASSED


def test_the_target_may_be_in_the_state_of_a_case_that_creates_it(run):
    assert run({"preDeployChecks": [JOB]}, ends(job="Passed") | {"state": [web()]}) == PASSED


@pytest.mark.parametrize(("state", "decision"), [([web()], "Deny"), ([], "Admit")])
def test_a_case_may_delete_a_protected_policy(run, state, decision):
    spec = {"preDeleteChecks": [JOB], "deletionProtection": True}
    request = {"operation": "DELETE", "object": policy_object() | {"spec": {}}}
    assert run(spec, {"request": request, "state": state, "expect": {"decision": decision}}) == PASSED


def test_a_failing_case_prints_expected_beside_actual_and_goes_to_junit(run):
    expect = {"decision": "Admit", "message": "yes", "warnings": "careful", "jobs": ["job"]}
    code, output = run({"preDeployChecks": [NEVER, JOB]}, {"name": "<\x01>", "expect": expect}, "--junit out/r.xml")
    assert code == 1
    assert output.startswith("FAIL a_test.yaml:3: <>\n  decision:\n    expected: Admit\n    actual:   Deny (policy")
    assert output.endswith("0 passed, 1 failed\n")
    (suite,) = ElementTree.parse("out/r.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite[0].get("name")) == ("1", "1", "<>")
    assert suite[0][0].get("message") == "unexpected decision, message, warnings, jobs"


@pytest.mark.parametrize(
    ("checks", "case", "code", "cause"),
    [
        ([LOW], {"expect": {"decision": "Deny"}}, 1, "the metric rate, for which there is no value"),
        ([EAST], {"expect": {"decision": "Deny"}}, 1, "the cluster east, for which there is no state"),
        (
            [JOB],
            ends(jobb="Passed"),
            1,
            "no policy has a jobCheck, resourceCheck or approval named jobb; did you mean job?",
        ),
        ([JOB], {"request": {"object": "gone.yaml"}}, 1, "gone.yaml: no such file"),
        ([JOB], {"request": {"object": {"kind": "Pod"}}}, 1, "a_test.yaml:7: apiVersion: is required"),
        (
            [JOB],
            {"jobs": {"job": {"reslt": "Passed"}}},
            2,
            "a_test.yaml:7: cases[0].jobs.job.reslt: unknown field; did",
        ),
        ([JOB], {"state": ["a\0b"]}, 1, "is not a path"),
        ([JOB], {"expect": {}}, 2, "needs either expect.decision"),
        ([JOB], {"request": {"object": web(), "operation": "UPDATE"}}, 2, "needs an oldObject"),
        ([LOW], {"metrics": {"rate": True}}, 2, "must be a number"),
        ([{"name": "a", "script": "("}], {}, 2, "spec.preDeployChecks[0].script"),
    ],
)
def test_a_mistake_in_a_test_never_passes(run, checks, case, code, cause):
    actual, output = run({"preDeployChecks": checks}, case)
    assert actual == code
    assert cause in output


def test_finding_no_test_exits_2(write, holdfast):
    write("policy.yaml", policy_object())
    write("chart/unit_test.yaml", {"suite": "another tool's", "tests": [{"it": "renders"}]})
    for path in (".", "policy.yaml", "gone"):
        assert holdfast(f"test {path}")[0] == 2
