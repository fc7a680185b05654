import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.unit.admission.world import ALWAYS, JOB, policy_object, waiver, web

GOOD = policy_object(preDeployChecks=[ALWAYS, JOB])
HEAD = """
apiVersion: holdfast.dev/v1alpha1
kind: GatePolicy
metadata: {name: shop}
spec:
  match: {resources: [{group: apps, kind: Deployment}]}
  preDeployChecks:
  - name: a
"""
ROOT = Path(__file__).parents[3]


def test_a_folder_is_searched_and_other_kinds_are_passed_over(write, holdfast):
    write("gates/deep/all.yml", web(), GOOD, waiver().to_json())
    write("gates/values.yaml", {"replicas": 1})
    write("gates/.git/broken.yaml", "{")
    assert holdfast("lint gates gates/deep/all.yml") == (0, "2 checked, 0 errors, 0 warnings\n")


@pytest.mark.parametrize(
    ("check", "finding"),
    [
        (
            "    script: |\n      local a = 1\n      return {{\n      ) end\n",
            "p.yaml:11: spec.preDeployChecks[0].script: ",
        ),
        ("    when: |\n      true &&\n      nope\n    kind: Pod\n", "p.yaml:10: spec.preDeployChecks[0].when: "),
        ("    requireHelthy: true\n", "p.yaml:8: spec.preDeployChecks[0].requireHelthy: unknown field; did you mean"),
    ],
)
def test_a_finding_points_at_the_line_inside_a_field(write, holdfast, check, finding):
    write("p.yaml", HEAD + check)
    code, output = holdfast("lint p.yaml")
    assert (code, output[: len(finding)]) == (1, finding)


def test_warnings_do_not_fail(holdfast):
    typo = policy_object(match={"resources": [{"kind": "Deployment"}]}, preDeployChecks=[ALWAYS])
    code, report = holdfast("lint - -o json", json.dumps(typo))
    assert (code, report["errors"], report["findings"][0]["file"]) == (0, 0, "<stdin>")
    assert 'did you mean {group: "apps", kind: Deployment}' in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"kind": "GatePolcy"}, "kind: unknown kind; did you mean GatePolicy?"),
        ({"kind": "gatepolicy", "apiVersion": None}, "did you mean GatePolicy?"),
        ({"kind": "GatePolcy", "apiVersion": "holdfst.dev/v1alpha1"}, "did you mean GatePolicy?"),
        ({"apiVersion": "holdfast.dev/v1"}, "apiVersion: must be holdfast.dev/v1alpha1"),
        ({"metadata": {"name": "My_Gate"}}, "metadata.name: must be lower-case"),
        ({"metadata": []}, "metadata: must be a map"),
        ({"kind": "GateWaiver", "spec": {"policy": "*", "reason": "x"}}, "spec.expiresAt: is required"),
        ({}, "metadata.name: shop is already defined at p.yaml:4"),
    ],
)
def test_a_good_policy_does_not_hide_a_bad_neighbour(write, holdfast, change, finding):
    write("p.yaml", GOOD, GOOD | change)
    code, output = holdfast("lint p.yaml")
    assert code == 1
    assert finding in output


def test_input_that_cannot_be_judged_exits_2(write, holdfast):
    write("web.yaml", web())
    write("p.yaml", GOOD)
    assert holdfast("lint web.yaml") == (
        2,
        "error: found no GatePolicy, Gate, GateTemplate or GateWaiver in web.yaml\n",
    )
    assert holdfast("lint gone.yaml p.yaml") == (2, "gone.yaml: no such file\n1 checked, 1 error, 0 warnings\n")


@pytest.mark.parametrize("kind", ["GatePolicy", "GateWaiver", "GateTest", ""])
def test_the_published_schemas_are_current_and_valid(holdfast, kind):
    published = (ROOT / "deploy/schema" / f"{kind.lower() or 'holdfast'}.json").read_text()
    assert holdfast(f"schema {kind}") == (0, published), "see docs/reference/testing.md for how to regenerate them"
    jsonschema.Draft7Validator.check_schema(json.loads(published))


def test_the_schema_accepts_the_documented_files_and_refuses_a_typo(holdfast):
    validator = jsonschema.Draft7Validator(json.loads(holdfast("schema")[1]))
    blocks = (ROOT / "docs/reference/testing.md").read_text().split("```yaml\n")[1:3]
    for document in (GOOD, waiver().to_json(), *(yaml.safe_load(block.partition("```")[0]) for block in blocks)):
        validator.validate(document)
        assert not validator.is_valid(document | {"sepc": {}})
    assert holdfast("schema Pod")[0] == 2
