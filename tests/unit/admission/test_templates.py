"""GateTemplates and `use`, from what is written to a verdict."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.admission.world import ALWAYS, NEVER, POD, SOURCE, create, make, policy_object, template, using, web
from webhook.admission.decision import Verdict
from webhook.api.run import Phase
from webhook.policy.compiled import Policy
from webhook.policy.teams import Teams
from webhook.policy.template_problems import examine_template

LIMIT = {"name": "limit", "type": "integer", "description": "the most replicas"}
AT_MOST = {"require": [{"rule": "target.spec.replicas <= params.limit", "message": "at most $[[ params.limit ]]"}]}
TEXT = {"name": "text"}


def compiled(shared, *checks, **spec):
    return Policy(policy_object(preDeployChecks=list(checks), **spec), find_template={"shared": shared}.get)


def only_check(shared, check):
    policy = compiled(shared, check)
    assert policy.problems == []
    return policy.checks[Phase.PRE_DEPLOY][0]


def problems(shared, check):
    return "\n".join(map(str, compiled(shared, check).problems))


def job(**container):
    return {"jobCheck": {"pod": {"containers": [POD["containers"][0] | container]}}}


def test_rules_messages_and_scripts_read_parameters_and_defaults(world):
    script = {"script": "return {healthy = obj.spec.replicas <= params.limit, message = 'at most ' .. params.limit}"}
    for check in (AT_MOST, script):
        shared = template(check, LIMIT | {"default": 5})
        assert world.decide(create(web(replicas=5)), compiled(shared, using())).verdict is Verdict.ADMIT
        assert world.decide(create(web(replicas=5)), compiled(shared, using(limit=4))).message.endswith("at most 4")


@pytest.mark.parametrize(
    ("kind", "value", "holds"),
    [
        ("string", "a-$[[ target.spec.replicas ]]-$[[ variables.name ]]", "params.it == 'a-1-web'"),
        ("integer", "$[[ target.spec.replicas + 1 ]]", "params.it == 2"),
        ("integer", "$[[ '7' ]]", "params.it == 7"),
        ("integer", 0, "params.it == 0"),
        ("number", 2, "params.it > 1 && params.it / 4.0 == 0.5"),
        ("number", "$[[ target.spec.replicas ]]", "params.it == 1.0"),
        ("boolean", False, "!params.it"),
        ("boolean", "$[[ target.spec.replicas == 1 ]]", "params.it"),
        ("array", ["$[[ target.kind ]]", 2, {"a": None}], "params.it == ['Deployment', 2, {'a': null}]"),
        ("array", "$[[ target.spec.template.spec.containers.map(params, params.name) ]]", "params.it == ['web']"),
    ],
)
def test_a_value_has_its_parameters_type(world, kind, value, holds):
    shared = template({"require": [{"rule": holds}]}, {"name": "it", "type": kind})
    policy = compiled(shared, using(it=value), variables=[{"name": "name", "expression": "target.metadata.name"}])
    assert (policy.problems, world.decide(create(), policy).message) == ([], "")


@pytest.mark.parametrize(
    ("kind", "value"),
    [("integer", "1.5"), ("integer", "target.kind"), ("boolean", "1"), ("array", "'a'"), ("string", "target.nope")],
)
def test_a_value_that_fills_in_as_something_else_keeps_the_gate_shut(world, kind, value):
    shared = template({"require": [{"rule": "params.it != null"}]}, {"name": "it", "type": kind})
    decision = world.decide(create(), compiled(shared, using(it=f"$[[ {value} ]]")))
    assert decision.verdict is Verdict.DENY
    assert "params.it" in decision.message


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(st.sampled_from("$()[]\"'\\\n{}a.😀"), max_size=12).filter(lambda text: "$[[" not in text))
def test_a_literal_is_escaped_exactly_as_the_targets_text_is(text):
    def filled(source, values):
        query = {"metricSource": SOURCE, "metricQueries": [{"name": "up", "query": f'up{{a=~"$[[ {source} ]]"}}'}]}
        checks = (query | {"require": ALWAYS["require"]}, job(env=[{"name": "A", "value": f"$[[ {source} ]]"}]))
        return [only_check(template(check, TEXT), using(text=text)).filled(values) for check in checks]

    values = {"target": web(metadata={"annotations": {"text": text}})}
    assert filled("params.text", values) == filled("target.metadata.annotations.text", values)


def test_a_literal_goes_where_templates_are_refused_and_a_template_does_not():
    reference = {"kind": "ConfigMap", "namespace": "$[[ params.text ]]", "name": "job-$[[ params.text ]]"}
    shared = template({"jobCheck": {"jobRef": reference, "serviceAccountName": "$[[ params.text ]]"}}, TEXT)

    source = only_check(shared, using(text="ops")).source.job_check
    assert (source.job_ref.namespace, source.job_ref.name, source.service_account_name) == ("ops", "job-ops", "ops")
    assert "serviceAccountName: $[[ ]] is not allowed" in problems(shared, using(text="$[[ target.metadata.name ]]"))


@pytest.mark.parametrize(
    ("check", "values", "problem"),
    [
        (job(command=["$[[ params.text ]]"]), {"text": "ls"}, "command[0]: $[[ ]] is not allowed"),
        (job(args=["$[[ params.text ]]"]), {"text": "ls"}, "args[0]: $[[ ]] is not allowed"),
        ({"kind": "Pod", "namespace": "$[[ params.text ]]"}, {"text": ""}, "the result is empty"),
        ({"kind": "$[[ params.text ]]"}, {"text": "$[[ target.kind ]]"}, "kind: $[[ ]] is not allowed"),
        ({"kind": "Pod"}, {}, "use.with.text: is required by GateTemplate shared"),
        ({"kind": "Pod"}, {"text": "a", "txet": "b"}, "no such parameter; did you mean text?"),
        ({"kind": "Pod"}, {"text": 5}, "use.with.text: must be a string"),
        ({"kind": "Pod"}, {"text": "$[[ resource.kind ]]"}, "use.with.text"),
        ({"use": {"template": "shared"}}, {"text": "a"}, "a template cannot use another"),
    ],
)
def test_what_does_not_fit_is_named(check, values, problem):
    assert problem in problems(template(check, TEXT), using(**values))


def test_only_four_fields_go_beside_use_and_they_shape_the_check(world):
    shared = template(job() | {"when": "target.spec.replicas > 1 // not alone"})
    assert "kind: cannot be combined with use" in problems(shared, using() | {"kind": "Pod"})

    policy = compiled(shared, using() | {"when": "target.spec.replicas < 3", "timeout": "7s"})
    assert policy.checks[Phase.PRE_DEPLOY][0].timeout.total_seconds() == 7
    assert [bool(world.decide(create(web(replicas=count)), policy).start) for count in (1, 2, 3)] == [0, 1, 0]

    find = {"shared": template({"kind": "Pod", "cascade": False})}.get
    for written, cascades in (({}, False), ({"cascade": True}, True)):
        policy = Policy(policy_object(preDeleteChecks=[using() | written]), find_template=find)
        assert policy.cascades(Phase.PRE_DELETE) is cascades


def test_a_missing_template_shuts_the_gate_until_it_comes(world):
    waiting = compiled(None, using(limit=1))
    assert (waiting.errors, len(waiting.missing_templates)) == ([], 1)
    assert "there is no GateTemplate shared" in world.decide(create(), waiting).message

    find = {"shared": template(AT_MOST, LIMIT)}.get
    whole = waiting.with_templates(find)
    assert world.decide(create(), whole).verdict is Verdict.ADMIT
    assert whole.stamp != waiting.stamp
    assert whole.with_templates(find) is whole


def test_a_pass_is_for_one_form_of_the_template_and_of_the_values_that_it_reads(world):
    def key(image="busybox", **values):
        shared = template(job(image=image, env=[{"name": "A", "value": "$[[ params.text ]]"}]), TEXT, LIMIT)
        return world.decide(create(), compiled(shared, using(**{"text": "a", "limit": 1} | values))).start[0].spec.key

    assert len({key(), key(text="b"), key(image="other")}) == 3
    assert key(limit=2) == key()


def test_a_parameter_is_filled_in_without_a_secrets_data(world):
    shared = template({"require": [{"rule": "false", "message": "$[[ params.text ]]"}]}, TEXT)
    policy = compiled(shared, using(text="$[[ target.data.key ]]"), kind="Secret")
    decision = world.decide(create(make("Secret", data={"key": "aHVudGVyMg=="})), policy)
    assert decision.verdict is Verdict.DENY
    assert "aHVudGVyMg" not in decision.message


def test_a_gate_is_confined_after_its_template_is_filled_in():
    source = {"metricSource": {"url": "$[[ params.text ]]"}, "metricQueries": [{"name": "up", "query": "up"}]}
    find = {"shared": template(source | {"require": NEVER["require"]}, TEXT)}.get

    def problems_with(url):
        gate = policy_object(preDeployChecks=[using(text=url)]) | {"kind": "Gate"}
        return Policy(
            gate, teams=Teams(enabled=True, allowed_hosts=frozenset({"ok.test"})), find_template=find
        ).problems

    assert problems_with("http://ok.test") == []
    assert "teams.allowedHosts" in str(*problems_with("http://other.test"))


def test_outside_a_template_params_is_a_name_like_any_other(world):
    checks = [
        {"name": "cel", "require": [{"rule": "[{'a': 1}].all(params, params.a == variables.one)"}]},
        {"name": "lua", "script": "local params = {ok = true} return {healthy = params.ok}"},
    ]
    policy = compiled(None, *checks, variables=[{"name": "one", "expression": "1"}])
    assert (policy.problems, world.decide(create(), policy).message) == ([], "")


@pytest.mark.parametrize(
    ("shared", "problem"),
    [
        (template({"kind": "$[[ params.text ]]", "timeout": "$[[ params.text ]]", "cached": True}, TEXT), None),
        (template({"kind": "Pod", "cascade": False}), None),
        (template({"kind": "Pod", "name": "mine"}), "spec.check.name: is for the policy"),
        (template({"knid": "Pod"}), "spec.check.knid: unknown field; did you mean kind?"),
        (template({"require": [{"rule": "params.txet == ''"}]}, TEXT), "did you mean 'text'?"),
        (template({"require": [{"rule": "variables.a"}]}), "no variable 'a'"),
        (template(job(args=["$[[ params.text ]]"]), TEXT), "is not allowed in this field"),
        (template(AT_MOST, LIMIT | {"default": "many"}), "spec.parameters[0].default: must be an integer"),
        (template(AT_MOST, LIMIT, LIMIT), "'limit' is already used"),
    ],
)
def test_a_template_is_examined_by_itself(shared, problem):
    found = list(map(str, examine_template(shared).problems))
    assert [problem in text for text in found] == [True] if problem else found == []
