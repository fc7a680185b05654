import pytest

from tests.unit.cel.test_variables import location_with, scope_with
from webhook.languages.cel import Expression, Template, TreeTemplate


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ("target.data.orValue({}).size() > 0", "orValue() on the plain field 'data' is an error"),
        ("target.labels['a/b'].hasValue()", "write [?'a/b']"),
        ("target.containers.all(c, c.ports.orValue([]) == [])", "write .?ports"),
        ("variables.spec.replicas.orValue(1) > 0", "write .?replicas"),
        ("variables.spec.orValue({}) == {}", "write .?spec"),
        ("now.getHours('Europe/Berlim') < 17", "'Europe/Berlim' is no known time zone"),
        ("now.getDayOfWeek(variables.zone) < 5", "'CEST' is no known time zone"),
        ("request.?uid.orValue('') == ''", "request.uid is never set; request has operation, userInfo, name"),
        ("has(request.options)", "request.options is never set"),
        ("request['requestKind'].kind == ''", "request.requestKind is never set"),
        ("request.userInfo.name == ''", "request.userInfo.name is never set"),
        ("variables.asked.object == null", "request.object is never set"),
    ],
)
def test_a_likely_mistake_is_warned_of(source, warning):
    (text,) = Expression(source, scope_with(spec="target.spec", zone="'CEST'", asked="request")).warnings
    assert warning in text


@pytest.mark.parametrize(
    "source",
    [
        "target.?data.orValue({}) == {} && target.?spec.replicas.orValue(1) == 1",
        "target.labels[?'a'].hasValue() && target.?spec.ports[0].name.hasValue()",
        "variables.status.phase.orValue('') == '' && variables.status.hasValue()",
        "target.items.map(item, item.?spec).all(spec, spec.replicas.orValue(0) == 0)",
        "now.getHours('Europe/Berlin') + now.getHours('+01:00') + now.getHours(target.zone) > 0",
        "request != null && request.kind.group + request.resource.resource + request.name == request.namespace",
        "request.dryRun || request.subResource == '' || request.userInfo.extra['scopes'] == []",
        "target.items.all(request, request.other)",
    ],
)
def test_sound_expressions_get_no_warning(source):
    assert Expression(source, scope_with(status="target.?status")).warnings == []


def test_a_warning_is_given_once_at_the_field_and_line_that_cause_it():
    location = location_with(uid="request.uid")
    tree = {"env": ["$[[ variables.uid ]]\n$[[ request.options ]]"]}
    location.at("pod").compile(TreeTemplate, tree, location.scope, lambda _: Template)
    places = [(warning.field, warning.line) for warning in location.warnings]
    assert places == [("variables[0].expression", None), ("pod.env[0]", 2)]
