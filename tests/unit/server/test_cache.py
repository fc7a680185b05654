"""A cached check passes exactly when a live one would, and reuses only what cannot change."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.admission.world import ALWAYS, JOB, SOURCE, World, create, make, policy, policy_object, web
from webhook.api.names import RUN_LABEL
from webhook.api.run import Phase
from webhook.checks.objects.results import ResultCache
from webhook.languages.health import Library
from webhook.languages.lua import LuaPool
from webhook.policy.compiled import Policy
from webhook.policy.matching import Match
from webhook.server.cache import MAX_WATCHES, UNUSED_SECONDS, WantedWatches

CACHED = {"name": "check", "kind": "ConfigMap", "cached": True}
OWN_NAMESPACE = CACHED | {"namespace": "$[[ target.metadata.namespace ]]"}


def rule(text):
    return {"require": [{"rule": text}]}


def script(condition):
    return {"script": f"function evaluate() return {{healthy = {condition}}} end"}


class Cached:
    """One check, with the results that a watch would keep for it."""

    def __init__(self, world, **fields):
        self.world = world
        self.policy = policy(preDeployChecks=[CACHED | fields])
        (self.check,) = self.policy.checks[Phase.PRE_DEPLOY]
        self.reusable = self.check.depends_only_on_object(world.context().environment)
        self.results = ResultCache(self.check.rules, reusable=self.reusable)

    def settle(self):
        while self.results.judge_ahead(self.world.context()):
            pass

    def passes(self, target=None):
        variables = Match(self.policy, Phase.PRE_DEPLOY, create(target)).variables(self.world.context())
        return self.check.passes_given(self.results.states(variables, self.world.context()))


JUDGES = [
    {},
    rule("resource.data.state == 'ok'"),
    rule("has(resource.data.state) && size(resource.data) == 1"),
    rule("resource.items.exists(it, it.size > target.spec.replicas)"),
    rule("resource.items.all(it, has(it.size)) && resource.items[0].tag == 'a'"),
    {
        "evaluateCEL": [
            {"name": "a", "rule": "resource.data.state == 'ok'"},
            {"name": "b", "rule": "resource.items == []"},
        ]
    },
    script("obj.data.state == 'ok'"),
    script("#obj.items > target.spec.replicas") | rule("resource.items.all(it, it.tag == 'a')"),
    {"requireHealthy": True},
]
ITEM = st.fixed_dictionaries({"tag": st.sampled_from("ab")}, optional={"size": st.integers(0, 2)})
DATA = st.fixed_dictionaries({}, optional={"state": st.sampled_from(["ok", "bad"]), "other": st.just("")})
CONTENT = st.fixed_dictionaries({}, optional={"data": DATA, "items": st.lists(ITEM, max_size=2)})
STEPS = st.lists(st.tuples(st.sampled_from("abc"), st.none() | CONTENT, st.booleans()), max_size=6)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(JUDGES), st.sampled_from(["All", "Any", "None"]), st.sampled_from([None, "Pass", "Fail"]), STEPS)
def test_the_cache_agrees_with_a_live_read_after_any_changes(lua, judge, expect, when_empty, steps):
    fields = judge | {"expect": expect, "whenEmpty": when_empty}
    cached, objects, fingerprints = Cached(World(lua), **fields), {}, {}
    for name, content, settle in steps:
        old = fingerprints.pop(name, None)
        objects.pop(name, None)
        if content is not None:
            objects[name] = make("ConfigMap", name, **content)
            fingerprints[name] = cached.results.add(objects[name])
        if old:
            cached.results.remove(old)
        if settle:
            cached.settle()

    live = World(lua)
    live.add(*objects.values())
    assert cached.passes() == live.judge(kind="ConfigMap", **fields).admits


@pytest.mark.parametrize(
    ("fields", "reusable"),
    [
        (rule("resource.data.state == 'ok'"), True),
        ({"require": [{"rule": "has(resource.data)", "message": "$[[ target.metadata.name ]]"}]}, True),
        (script("obj.data.state == 'ok' and math.random() < 2"), True),
        ({"requireHealthy": True}, True),
        (rule("timestamp(resource.data.until) > now"), False),
        (rule("resource.data.state == target.metadata.name"), False),
        (rule("oldTarget == null"), False),
        ({"evaluateCEL": [{"name": "a", "rule": "request.operation == 'CREATE'"}]}, False),
        (rule("metrics.up > 0") | {"metricSource": SOURCE, "metricQueries": [{"name": "up", "query": "up"}]}, False),
        (script("os.time() > 0"), False),
        (script("require('sprig').now() ~= nil"), False),
        (script("_G['tar' .. 'get'] ~= nil"), False),
    ],
)
def test_a_verdict_is_reused_only_if_it_depends_on_its_object_alone(lua, fields, reusable):
    assert Cached(World(lua), **fields).reusable is reusable


def test_a_script_draws_the_same_random_numbers_each_time_so_its_verdict_keeps(lua):
    world = World(lua)
    draw = "return {healthy = false, message = tostring(math.random(1e9))}"
    assert len({world.judge(script=draw).message for _ in range(3)}) == 1


@pytest.mark.parametrize(("source", "reusable"), [("os.time() > 0", False), ("obj.kind ~= nil", True)])
def test_a_library_script_that_reads_the_clock_is_asked_each_time(lua, tmp_path, source, reusable):
    (tmp_path / "example.com/Widget").mkdir(parents=True)
    (tmp_path / "example.com/Widget/health.lua").write_text(f"return {{status = {source} and 'Healthy' or 'Degraded'}}")
    world = World(lua)
    world.library = Library.load([tmp_path])
    assert Cached(world, group="example.com", kind="Widget", requireHealthy=True).reusable is reusable


def test_a_pass_that_depends_on_time_or_target_ends_without_any_change_to_the_object(lua):
    world = World(lua)
    cached = Cached(world, **rule("timestamp(resource.data.until) > now && target.spec.replicas < 5"))
    cached.results.add(make("ConfigMap", data={"until": "2030-01-03T00:00:00Z"}))
    cached.settle()

    assert cached.passes()
    assert not cached.passes(web(replicas=5))
    world.wait(days=1)
    assert not cached.passes()


@pytest.mark.parametrize("fields", [{}, {"expect": "Any"}, {"expect": "None", "whenEmpty": "Fail"} | rule("false")])
def test_an_object_that_a_run_may_have_made_sends_the_check_to_a_live_read(lua, fields):
    cached = Cached(World(lua), **fields)
    cached.results.add(make("ConfigMap", "plain"))
    labelled = cached.results.add(make("ConfigMap", "labelled", labels={RUN_LABEL: "any"}))
    cached.settle()
    assert not cached.passes()

    cached.results.remove(labelled)
    assert cached.passes()


def test_an_error_is_not_remembered(lua):
    with LuaPool() as closed:
        world = World(closed)
    cached = Cached(world, **script("obj.kind == 'ConfigMap'"))
    cached.results.add(make("ConfigMap"))
    cached.settle()
    assert not cached.passes()

    world.lua = lua
    assert cached.passes()
    assert cached.results.bytes_kept == 0


def test_only_the_fields_that_are_read_are_kept_and_only_until_they_are_judged(lua):
    cached = Cached(World(lua), **rule("resource.items.all(it, it.size > 0)"))
    for name in "abc":
        cached.results.add(make("ConfigMap", name, data={"big": "x" * 5000}, items=[{"size": 1, "tag": name}]))

    assert cached.results.bytes_kept == len('{"items":[{"size":1}]}')
    cached.settle()
    assert cached.results.bytes_kept == 0
    assert cached.passes()


@pytest.mark.parametrize(
    ("field", "check", "problem"),
    [
        ("preDeleteChecks", CACHED, "applies only to preDeployChecks"),
        ("postDeleteChecks", CACHED, "applies only to preDeployChecks"),
        ("validateHealths", CACHED, "applies only to preDeployChecks"),
        ("preDeployChecks", ALWAYS | {"cached": True}, "needs a kind"),
        ("preDeployChecks", JOB | {"cached": True}, "cannot be combined with jobCheck"),
        (
            "preDeployChecks",
            CACHED | {"clusters": [{"name": "b", "secretRef": {"namespace": "a", "name": "b"}}]},
            "cannot be combined with clusters",
        ),
    ],
)
def test_cached_is_refused_where_it_would_do_nothing(field, check, problem):
    (found,) = Policy(policy_object(**{field: [check]})).problems
    assert f"{field}[0].cached: {problem}" in str(found)


def ask(watches, gate, namespace):
    (check,) = gate.checks[Phase.PRE_DEPLOY]
    watches.note(check.digest, check.selection.fill({"target": web(namespace=namespace)}))


def namespaces(found):
    return [selection.namespace for selection in found]


def test_checks_with_the_same_selection_share_a_watch_for_as_long_as_their_policies_last():
    policies = [policy(name, preDeployChecks=[CACHED | rule(f"resource.data.{name} == ''")]) for name in "ab"]
    watches = WantedWatches()

    assert [len(checks) for checks in watches.wanted(policies).values()] == [2]
    assert watches.wanted([policy(preDeployChecks=[CACHED | {"cached": False}])]) == {}


def test_a_selection_from_a_template_is_dropped_when_unused_or_when_its_check_changes():
    now = 0
    watches, gate = WantedWatches(lambda: now), policy(preDeployChecks=[OWN_NAMESPACE])
    ask(watches, gate, "early")
    now = UNUSED_SECONDS - 1
    ask(watches, gate, "late")

    assert namespaces(watches.wanted([gate])) == ["early", "late"]
    now += 2
    assert namespaces(watches.wanted([gate])) == ["late"]
    assert watches.wanted([policy(preDeployChecks=[OWN_NAMESPACE | rule("true")])]) == {}


def test_requesters_can_neither_exceed_the_limit_nor_crowd_out_a_selection_that_is_written_out():
    watches, gate = WantedWatches(), policy(preDeployChecks=[OWN_NAMESPACE])
    for number in range(3 * MAX_WATCHES):
        ask(watches, gate, f"tenant-{number}")

    found = watches.wanted([gate, policy("fixed", preDeployChecks=[CACHED | {"namespace": "fixed"}])])
    assert len(found) == MAX_WATCHES
    assert "fixed" in namespaces(found)
