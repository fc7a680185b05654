import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.languages.errors import CompileError
from webhook.languages.lua import Script

EVERYTHING = {"target", "oldTarget", "request", "release", "variables", "params", "now"}
EVERYTHING |= {"metrics", "response", "cluster"}


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("local a = 1\nlocal = 2", 2, "<name> expected"),
        ("local a = 1\r\n\r\nif a then", 3, "'end' expected"),
        ('x = "a" .. "\\."\ny = "open', 2, "unfinished string"),
        ("goto nowhere", 1, "no visible label"),
        ("end; return function(", 1, "<eof> expected"),
    ],
)
def test_a_syntax_error_names_its_line(source, line, words):
    with pytest.raises(CompileError, match=words) as caught:
        Script(source)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\x1bLua", "binary chunk"),
        ("return " + "(" * 500 + "1" + ")" * 500, "nested too deeply"),
        ("--" + "x" * 300_000, "larger than 256 KiB"),
    ],
    ids=["bytecode", "deep", "large"],
)
def test_unusable_source_is_refused(source, words):
    with pytest.raises(CompileError, match=words):
        Script(source)


def test_compiling_runs_nothing():
    assert Script("error('ran') while true do end").mentions == set()


def test_a_script_is_an_immutable_value():
    script = Script("return {}")
    assert {script, Script("return {}")} == {script}
    with pytest.raises(dataclasses.FrozenInstanceError):
        script.source = ""


@pytest.mark.parametrize(
    ("source", "mentions"),
    [
        ("return obj.spec.target, obj:request(), 'metrics', [[now]] -- oldTarget", set()),
        ("return target.spec, metrics.up", {"target", "metrics"}),
        ("return 'a'..request.operation, {oldTarget}", {"request", "oldTarget"}),
        ("--[==[ ]] ]==] return target", {"target"}),
        ('return "\\"", target, "\\\\", request', {"target", "request"}),
        ("::again:: target.x = 1", {"target"}),
        ("return os.time()", {"now"}),
        ("return require('os')", {"now"}),
        ("return require 'sprig'", {"now"}),
        ("return require('json' and 'os')", {"now"}),
        ("local load = require return load", {"now"}),
        ("return require('json'), require 'strings'", set()),
        ("return _G['tar' .. 'get']", EVERYTHING),
        ("return _ENV.request", EVERYTHING),
        ("return _G['namespaceObject']", EVERYTHING | {"namespaceObject"}),
    ],
)
def test_mentions_holds_what_the_script_could_read(source, mentions):
    assert Script(source).mentions == mentions


def test_only_the_fields_that_are_written_out_are_converted():
    source = "function evaluate(obj) return obj.spec.replicas, obj.status.phase, obj.status, target.kind:lower() end"
    assert Script(source).fields == {"obj": {"spec": {"replicas": None}, "status": None}, "target": {"kind": None}}


@pytest.mark.parametrize(
    "source",
    [
        "return {healthy = obj.spec.b == nil and obj.spec.a.on}",
        "return {healthy = obj.kind and obj['spec'].a.on}",
        "local spec = obj.spec return {healthy = obj.spec.b or spec.a.on}",
        "local function on(it) return it.spec.a.on end return {healthy = obj.kind and on(obj)}",
        "return {healthy = obj.kind and _G.obj.spec.a.on}",
        "obj.spec.b = 1 return {healthy = obj.list.a == nil and obj.kind.len ~= nil}",
        "function evaluate(it) return {healthy = obj.kind and it.spec.a.on} end",
        "function evaluate(target) return {healthy = target.spec.a.on} end",
        "function evaluate(...) return {healthy = (...).spec.a.on} end",
        "function evaluate() return {healthy = obj.spec.a.on} end",
        "function evaluate()obj.spec.a.on = 1 return {healthy = true} end",
        "local function judge(it) return {healthy = it.spec.a.on} end evaluate = judge",
    ],
)
def test_a_field_is_there_however_the_script_reaches_it(run, source):
    assert run(source, {"kind": "Pod", "spec": {"a": {"on": True}}, "list": [1]}).status == "Healthy"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"a1.%\"'\\()[]{}=-\n é", "..", "return ", "--"]), max_size=12).map("".join))
def test_any_text_compiles_or_is_refused_with_a_reason(source):
    try:
        outcome = Script(source).bytecode
    except CompileError as error:
        outcome = str(error)
    assert outcome
