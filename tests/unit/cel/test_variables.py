from datetime import UTC, datetime

import pytest

from tests.unit.cel.test_limits import hosts
from webhook.api.policy import Variable
from webhook.checks.location import Location
from webhook.languages.cel import Expression, ScriptVariables, Template
from webhook.languages.errors import CompileError, EvaluationError, LimitError
from webhook.policy.variables import with_variables

NOW = datetime(2026, 1, 1, tzinfo=UTC)
VALUES = {"target": {"spec": {"replicas": 3, "paused": False}, "variables": {"a": 7}}, "now": NOW}


def location_with(**expressions):
    return with_variables(Location(), [Variable(name=name, expression=source) for name, source in expressions.items()])


def scope_with(**expressions):
    location = location_with(**expressions)
    assert not location.problems
    return location.scope


def test_a_variable_reads_those_before_it():
    scope = scope_with(spec="target.spec // of the target", double="variables.spec.replicas * 2")
    assert Template("$[[ variables.double ]]/$[[ variables . spec.replicas ]]", scope).fill(VALUES) == "6/3"


def test_a_variable_is_evaluated_only_where_it_is_reached():
    scope = scope_with(broken="target.missing", costly="lists.range(100).map(i, lists.range(1000000)).size()")
    assert Expression("target.spec.paused ? variables.broken + variables.costly : 1", scope).evaluate(VALUES) == 1
    assert Expression("variables.broken || true", scope).holds(VALUES)
    with pytest.raises(LimitError):
        Expression("variables.costly", scope).evaluate(VALUES)


def test_a_variable_is_evaluated_once_however_often_it_is_read():
    scope = scope_with(denied="target.deny.split('\\n')")
    assert Expression("target.allow.split('\\n').all(host, host != variables.denied[0])", scope).holds(hosts(5000))


@pytest.mark.parametrize(
    ("value", "rule"),
    [
        ("target.?status", "variables.v.?ready.orValue(0) == 0"),
        ("1u", "variables.v + 1u == 2u"),
        ("[now, now + duration('1ns')]", "variables.v[0] < variables.v[1]"),
        ("quantity('1Gi')", "variables.v.isGreaterThan(quantity('1G'))"),
        ("null", "variables.v == null"),
        ("target.spec", "has(variables.v.paused) && !has(variables.v.other)"),
        ("1", "target.variables.a == 7 && 'variables.x'.size() == 11 && variables.v == 1 // variables.y"),
        ("target.spec.replicas", "[1].all(target, variables.v == 3)"),
    ],
)
def test_a_variable_keeps_its_type_and_its_meaning(value, rule):
    assert Expression(rule, scope_with(v=value)).holds(VALUES)


def test_an_expression_reads_just_what_it_needs_through_its_variables():
    scope = scope_with(spec="target.spec", unused="oldTarget", team="namespaceObject.metadata.labels.team")
    expression = Expression("variables.spec.replicas > 1 && variables.team == 'a'", scope)
    assert expression.reads == {("target", "spec", "replicas"), ("namespaceObject", "metadata", "labels", "team")}
    assert [definition.name for definition in expression.definitions] == ["spec", "team"]


def test_an_error_names_the_variable_in_which_it_arose():
    scope = scope_with(fine="target.?spec", phase="target.status.phase", ready="variables.phase == 'Ready'")
    with pytest.raises(EvaluationError, match=r"^variables\.phase: no such key 'status'"):
        Expression("variables.fine.hasValue() && variables.ready", scope).holds(VALUES)
    with pytest.raises(EvaluationError, match=r"^no such key 'other'"):
        Expression("variables.fine.hasValue() && target.other", scope).holds(VALUES)


@pytest.mark.parametrize(
    ("source", "message", "line"),
    [
        ("true &&\nvariables.cuont > 1", "did you mean 'count'", 2),
        ("variables.other", "add it to spec.variables", 1),
        ("variables['count']", "variables.NAME", 1),
        ("variables.?count", "variables.NAME", 1),
        ("size(variables)", "variables.NAME", 1),
        ("has(variables.count)", "always exists", 1),
        ("variables.count + 'a'", "'+' cannot be applied to (int, string)", None),
        ("variables.count) + (1", "syntax error", 1),
    ],
)
def test_a_bad_reference_is_refused(source, message, line):
    with pytest.raises(CompileError) as caught:
        Expression(source, scope_with(count="1"))
    assert message in str(caught.value)
    assert caught.value.line == line


def test_a_bad_variable_is_reported_once_and_at_its_own_field():
    location = location_with(
        early="variables.late", late="resource.spec", own="variables.own", reader="variables.late.a"
    )
    assert [problem.field for problem in location.problems] == [f"variables[{n}].expression" for n in range(3)]


def test_a_name_may_be_used_once():
    location = with_variables(Location(), [Variable(name="a", expression="1")] * 2)
    assert list(map(str, location.problems)) == ["variables[1].name: 'a' is already used in this list"]


def test_a_variable_cannot_bring_in_a_name_that_its_reader_lacks():
    with pytest.raises(CompileError, match=r"variables\.name reads 'release', which is not available here"):
        Expression("variables.name", scope_with(name="release.name").excluding("release"))


def test_the_limit_on_a_chain_of_variables_is_stated():
    chain = {"v0": "0"} | {f"v{n}": f"variables.v{n - 1} + 1" for n in range(1, 40)}
    location = location_with(**chain)
    assert Expression("variables.v25", location.scope).evaluate({}) == 25
    assert "variables that it reads adds one" in location.problems[0].message


def test_a_script_is_given_the_variables_that_it_names_as_json():
    scope = scope_with(broken="target.missing", times="{1: [now, duration('90s')]}", raw="b'a'")
    given = ScriptVariables([("obj",), ("variables", "times", "1")], scope)
    assert given.evaluate(VALUES) == {"variables": {"times": {"1": [NOW.timestamp(), 90]}}}
    assert given.reads == {("now",)}
    with pytest.raises(EvaluationError, match=r"variables\.broken: no such key"):
        ScriptVariables([("variables",)], scope).evaluate(VALUES)
    with pytest.raises(EvaluationError, match="holds bytes"):
        ScriptVariables([("variables", "raw")], scope).evaluate(VALUES)
    with pytest.raises(CompileError, match="did you mean 'times'"):
        ScriptVariables([("variables", "time")], scope)


def test_a_script_may_have_its_own_table_called_variables_in_a_policy_without_any():
    assert ScriptVariables([("variables", "own")], scope_with()).evaluate(VALUES) == {}


def test_a_word_that_cel_reserves_can_name_a_variable():
    assert Expression("variables.namespace + variables.size", scope_with(namespace="1", size="2")).evaluate({}) == 3
