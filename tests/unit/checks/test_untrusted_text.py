"""What a target says stays text, and what a Secret holds stays secret."""

import base64
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.unit.admission.world import POD, SOURCE, World, create, delete, make, policy, update
from webhook.api.run import Phase
from webhook.languages.errors import EvaluationError
from webhook.languages.health import Library
from webhook.languages.health.sources import Entry

FILL = "$[[ target.spec.text ]]"
TEXT = st.lists(st.sampled_from([*"ab,=!()\"'\\{}$/%é \n", "$[[ 1 ]]", "$(HOME)"]), max_size=6).map("".join)
quick = settings(derandomize=True, max_examples=80, deadline=None, database=None)

PASSWORD = "hunter2-correct-horse"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()
COPY = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"stringData": {"key": PASSWORD}})}
SECRET = make("Secret", metadata={"annotations": COPY}, data={"key": ENCODED})


def compiled(**fields):
    return policy(preDeployChecks=[{"name": "check"} | fields]).checks[Phase.PRE_DEPLOY][0]


def saying(text):
    return {"target": make(spec={"text": text})}


def with_env(value):
    return {"pod": {"containers": [POD["containers"][0] | {"env": [{"name": "TEXT", "value": value}]}]}}


@quick
@given(TEXT)
@example("ab")
def test_text_adds_no_term_to_a_selector(text):
    check = compiled(kind="Pod", labelFilters=[{"key": "app", "operation": "Equal", "value": FILL}])
    if re.fullmatch("[ab]+", text):
        assert list(map(str, check.selection.fill(saying(text)).labels)) == [f"app={text}"]
    else:
        with pytest.raises(EvaluationError):
            check.selection.fill(saying(text))


@quick
@given(TEXT.filter(bool))
def test_text_stays_inside_its_promql_string(text):
    queries = [{"name": "up", "query": f'up{{job="{FILL}"}}'}]
    (query,) = compiled(metricSource=SOURCE, metricQueries=queries, requireHealthy=True).queries.fill(saying(text))
    assert json.loads(query.removeprefix("up{job=").removesuffix("}")) == text


@quick
@given(TEXT)
def test_the_kubelet_expands_nothing_in_text(text):
    job = compiled(jobCheck=with_env(FILL)).template.fill(saying(text))
    value = job.spec["template"]["spec"]["containers"][0]["env"][0]["value"]
    assert re.sub(r"\$\$|\$\(\w+\)", lambda found: "$" if found[0] == "$$" else "expanded", value) == text


@quick
@given(TEXT)
def test_text_in_a_message_is_not_filled_in_again(text):
    outcome = World(None).judge(create(saying(text)["target"]), require=[{"rule": "false", "message": f"<{FILL}>"}])
    assert outcome.message == f"Deployment shop/web: <{text}>"


def assert_silent(decision):
    told = repr(decision) + json.dumps([run.to_json() for run in (*decision.start, *decision.records)])
    assert PASSWORD[:8] not in told
    assert ENCODED[:8] not in told


@pytest.mark.parametrize(
    "check",
    [
        {"require": [{"rule": "target.data.key == ''"}]},
        {"require": [{"rule": "int(target.data.key) == 1"}]},
        {"require": [{"rule": "{'a': true}[target.data.key]"}]},
        {"require": [{"rule": "false", "message": "$[[ target ]] $[[ oldTarget ]] $[[ resource ]]"}]},
        {"require": [{"rule": "false", "message": "$[[ target.data.key ]]"}]},
        {"require": [{"rule": f"target.metadata.annotations['{next(iter(COPY))}'] == ''"}]},
        {"kind": "Secret", "evaluateCEL": [{"name": "empty", "rule": "resource.data.key == ''"}]},
        {"kind": "Secret", "script": "return {healthy = false, message = base64Decode(obj.data.key):sub(1, 9)}"},
        {"kind": "ConfigMap", "script": "error(oldTarget.data.key)"},
        {"kind": "Pod", "resourceName": "$[[ target.data.key ]]"},
        {"jobCheck": with_env("$[[ target.data.key ]]")},
        {"requireHealthy": True},
    ],
)
def test_a_secrets_data_reaches_no_denial(world, check):
    world.add(SECRET, make("ConfigMap"))
    world.library = Library([Entry("Secret", True, "a test", lambda: "error(obj.data.key)")])
    gate = policy(kind="Secret", preDeployChecks=[{"name": "check"} | check])
    decision = world.decide(update(SECRET, SECRET | {"type": "changed"}), gate)
    assert decision.verdict == "Deny"
    assert_silent(decision)


def test_a_secrets_data_reaches_no_run(world):
    waits = [{"name": "check", "timeout": "1m", "script": "return {healthy = target == oldTarget and target == nil}"}]
    gate = policy(kind="Secret", preDeployChecks=waits, postDeleteChecks=waits)
    held, gone = world.decide(update(SECRET, SECRET | {"type": "changed"}), gate), world.decide(delete(SECRET), gate)
    assert held.start[0].spec.input["oldTarget"]["kind"] == gone.records[0].spec.input["target"]["kind"] == "Secret"
    assert_silent(held)
    assert_silent(gone)


def test_a_rule_can_still_judge_a_secrets_data(world):
    assert world.judge(create(SECRET), require=[{"rule": f"target.data.key == '{ENCODED}'"}]).state == "Pass"
