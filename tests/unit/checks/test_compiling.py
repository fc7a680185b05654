from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.admission.world import ALWAYS, JOB, POD, SOURCE, policy, policy_object
from webhook.api.check import Check, JobCheck
from webhook.api.policy import CHECK_LISTS, GatePolicySpec
from webhook.api.run import Phase
from webhook.policy.advice import advise
from webhook.policy.compiled import Policy

RULE = {"require": [{"rule": "true"}]}
FILL = "$[[ target.metadata.name ]]"
QUERY = [{"name": "q", "query": "up"}]


def job(**fields):
    return {"jobCheck": {"pod": POD} | fields}


def container(**fields):
    return job(pod={"containers": [POD["containers"][0] | fields]})


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ({}, ": judges nothing"),
        ({"requires": []}, ".requires: unknown field; did you mean require?"),
        ({"require": [{"rule": "true &&"}]}, ".require[0].rule, line 1"),
        ({"script": "\nreturn {"}, ".script, line 2"),
        (RULE | {"when": "resource.x"}, ".when"),
        (RULE | {"namespace": "shop"}, ".namespace: needs a kind"),
        (RULE | {"timeout": 30}, ".timeout: must be a duration"),
        (RULE | {"timeout": "25h"}, ".timeout: must be at most 24h"),
        (RULE | {"cascade": False}, ".cascade: applies only to delete checks"),
        (RULE | {"metricQueries": QUERY}, ".metricQueries: needs a metricSource"),
        (RULE | {"metricSource": SOURCE}, ".metricSource: needs metricQueries"),
        (RULE | {"metricSource": SOURCE, "metricQueries": QUERY * 2}, ".metricQueries[1].name"),
        (RULE | {"metricSource": {"url": "http://a:b@c"}, "metricQueries": QUERY}, ".metricSource.url"),
        (RULE | {"metricSource": SOURCE | {"path": "/-/quit"}, "metricQueries": QUERY}, ".metricSource.path"),
        (RULE | {"metricSource": SOURCE | {"headers": {"A": FILL}}, "metricQueries": QUERY}, ".metricSource.headers.A"),
        ({"kind": "Deployment", "group": "apps/v1"}, ".group: must be an API group"),
        ({"kind": "Pod", "labelFilters": [{"key": "a,b", "operation": "Has"}]}, ".labelFilters[0]"),
        ({"kind": "Pod", "clusters": [{"name": "a", "secretRef": {"namespace": "A", "name": FILL}}]}, ".clusters[0]"),
        (job() | RULE, ".require: cannot be combined with jobCheck"),
        (job() | {"onError": "Pass"}, ".onError: cannot be combined with jobCheck"),
        (job(fromTarget={}), ".jobCheck: needs exactly one of"),
        (job(pod={}), ".jobCheck.pod: needs at least one container"),
        (job(timeout="0s"), ".jobCheck.timeout"),
        (job(serviceAccountName=FILL), ".jobCheck.serviceAccountName: $[[ ]] is not allowed"),
        (job(namespace="$[[ target.spec.where ]]"), ".jobCheck.namespace: must be a literal"),
        (job(namespace="Not A Name"), ".jobCheck.namespace: must be a namespace's name"),
        (job(pod=None, jobRef={"kind": "Secret", "namespace": "a", "name": "a/b"}), ".jobCheck.jobRef.name"),
        (job(pod=None, fromTarget={"args": [FILL]}), ".jobCheck.fromTarget.args[0]"),
        (container(command=[FILL]), ".jobCheck.pod.containers[0].command[0]"),
        (container(args=[FILL]), ".jobCheck.pod.containers[0].args[0]"),
        (container(envFrom=[{"secretRef": {"name": FILL}}]), ".jobCheck.pod.containers[0].envFrom[0].secretRef"),
    ],
)
def test_a_check_that_cannot_mean_what_it_says_is_refused(check, problem):
    problems = Policy(policy_object(preDeployChecks=[{"name": "check"} | check])).problems
    assert [str(each).startswith(f"spec.preDeployChecks[0]{problem}") for each in problems] == [True], problems


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"preDeployChecks": []}, "spec: has no checks"),
        ({"preDeployChecks": [ALWAYS, ALWAYS]}, "spec.preDeployChecks[1].name: 'always' is already used"),
        ({"ignoreFields": ["spec.replicas"]}, "spec.ignoreFields[0]: must be a JSON Pointer"),
        ({"includeFields": ["/metadata/resourceVersion"]}, "spec.includeFields[0]: must be under /metadata/"),
        ({"match": {"resources": []}}, "spec.match.resources: must not be empty"),
        ({"match": {"resources": [{"group": "holdfast.dev", "kind": "GateRun"}]}}, "never gates its own"),
        ({"record": {"image": "$[[ nope ]]"}}, "spec.record.image"),
    ],
)
def test_a_policy_that_cannot_mean_what_it_says_is_refused(spec, problem):
    (found,) = Policy(policy_object(**{"preDeployChecks": [ALWAYS]} | spec)).problems
    assert problem in str(found)


@pytest.mark.parametrize("field", ["command", "args"])
def test_a_template_in_a_command_is_refused_with_the_advice_to_use_env(field):
    (found,) = Policy(policy_object(preDeployChecks=[{"name": "check"} | container(**{field: [FILL]})])).problems
    assert str(found).endswith(f"{field}[0]: $[[ ]] is not allowed in this field; pass the value through env")


@pytest.mark.parametrize("path", ["", "api/v1/query", "/prometheus/api/v1/query?dedup=true"])
def test_the_query_api_may_have_a_prefix_and_parameters(path):
    check = ALWAYS | {"metricSource": SOURCE | {"path": path}, "metricQueries": QUERY}
    assert Policy(policy_object(preDeployChecks=[check])).problems == []


def test_checks_wait_by_default_only_after_the_fact():
    gate = policy(**{field: [ALWAYS] for field in CHECK_LISTS.values()})
    assert [gate.checks[phase][0].timeout for phase in Phase] == [timedelta(), timedelta(minutes=5)] * 2


def test_a_checks_digest_never_changes_and_leaves_out_defaults():
    explicit = {"name": "job", "expect": "All", "jobCheck": {"pod": POD, "timeout": "300s"}}
    digests = {policy(preDeployChecks=[each]).checks[Phase.PRE_DEPLOY][0].digest for each in (JOB, explicit)}
    assert digests == {"9c7ca65e84cf33d34736adecf0dc293a435e16fc"}


TIER = {"name": "tier", "require": [{"rule": "target.metadata.labels['a/tier'] == 'db'"}]}


def listing(suffix):
    value = f"$[[ target.metadata.labels.map(key, key){suffix}.join(',') ]]"
    return {"name": "job"} | container(env=[{"name": "KEYS", "value": value}])


@pytest.mark.parametrize(
    ("check", "spec", "warning"),
    [
        (ALWAYS, {}, None),
        ({"name": "two", "evaluateCEL": [{"name": "a", "rule": "true"}] * 2}, {}, "one true rule is enough"),
        (TIER, {}, "add /metadata/labels/a~1tier to includeFields"),
        (TIER, {"includeFields": ["/metadata/labels"]}, None),
        (ALWAYS, {"kind": "Pod", "match": {"namespaces": ["shop"]}}, "evictions"),
        (JOB, {"action": "Warn", "failurePolicy": "Ignore"}, "this Job never runs"),
        (listing(""), {}, "add .sort()"),
        (listing(".sort()"), {}, None),
    ],
)
def test_traps_get_a_warning(check, spec, warning):
    found = advise(policy(preDeployChecks=[check], **spec))
    assert [warning in each.message for each in found] == ([True] if warning else [])


def fields_of(model, values):
    return st.dictionaries(st.sampled_from([each.alias for each in model.model_fields.values()]), values, max_size=3)


ANYTHING = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "Pod", "$[[", FILL, "1s", "/", POD]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "rule", "containers"]), inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(fields_of(GatePolicySpec, ANYTHING), fields_of(Check, ANYTHING | fields_of(JobCheck, ANYTHING)))
def test_compiling_never_raises_and_every_problem_names_its_field(spec, check):
    for fields in (spec, {"preDeployChecks": [{"name": "check"} | check]}):
        obj = policy_object(preDeleteChecks=[ALWAYS])
        gate = Policy(obj | {"spec": obj["spec"] | fields})
        assert all(problem.field.startswith("spec") for problem in (*gate.problems, *advise(gate)))
