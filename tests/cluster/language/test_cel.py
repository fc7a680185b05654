"""The same CEL gives the same value in a ValidatingAdmissionPolicy and in Holdfast, or the manual has the difference.

Each expression is the message of a rule that denies one request, so that values are compared and not just verdicts.
"""

import re
from pathlib import Path

import pytest

from tests.cluster.language.cel_cases import ALIKE, DIFFERENT, VARIABLES
from tests.cluster.support.manifests import DEPLOYMENT, deployment, manifest
from tests.cluster.support.waiting import eventually
from webhook.api.policy import Variable
from webhook.checks.location import Location
from webhook.kube.errors import ApiError
from webhook.kube.resources import Resource
from webhook.languages.cel import Expression
from webhook.policy.variables import with_variables

GROUP = "admissionregistration.k8s.io"
VALIDATING = Resource(GROUP, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy", namespaced=False)
BINDINGS = Resource(GROUP, "v1", "validatingadmissionpolicybindings", f"{VALIDATING.kind}Binding", namespaced=False)
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
ERROR = "an error"
BATCH = 60  # a check holds 64 rules


def ours(source):
    return re.sub(r"\boldObject\b", "oldTarget", re.sub(r"\bobject\b", "target", source))


def shown(source):
    return f"'<<' + string({source}) + '>>'"


def value_of(api, namespace, policy, number):
    """What the denial of this case's request shows."""
    labels = {"policy": policy, "example.com/tier": "web"}
    resources = {"limits": {"memory": "512Mi"}}
    obj = deployment(namespace, replicas=3, labels=labels, ports=[{"containerPort": 80}], resources=resources)
    obj["metadata"]["name"] = f"case-{number}"
    try:
        api.create(DEPLOYMENTS, obj, dry_run=True)
    except ApiError as error:
        if "denied" not in str(error):
            raise
        value = re.search(r"<<(.*)>>$", str(error))
        return value[1] if value else ERROR
    return "admitted"


def validating_policy(name, sources):
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"policy": name}}},
        "variables": [{"name": name, "expression": source} for name, source in VARIABLES.items()],
        "validations": [
            {"expression": f"object.metadata.name != 'case-{number}'", "messageExpression": shown(source)}
            for number, source in sources.items()
        ],
    }
    return manifest(VALIDATING.api_version, VALIDATING.kind, None, name, spec=spec)


@pytest.fixture
def in_kubernetes(holdfast, namespace):
    api, created = holdfast.api, []

    def evaluate(sources):
        name, usable = f"{namespace}-{len(created)}", dict(enumerate(sources))
        try:
            api.create(VALIDATING, validating_policy(name, usable), dry_run=True)
        except ApiError as error:
            for number in set(re.findall(r"spec\.validations\[(\d+)\]\.messageExpression", str(error))):
                del usable[int(number)]
        created.append(name)
        api.create(VALIDATING, validating_policy(name, {**usable, "ready": "true"}))
        binding = {"policyName": name, "validationActions": ["Deny"]}
        api.create(BINDINGS, manifest(BINDINGS.api_version, BINDINGS.kind, None, name, spec=binding))
        eventually(lambda: value_of(api, namespace, name, "ready") == "true")
        return [value_of(api, namespace, name, n) if n in usable else ERROR for n in range(len(sources))]

    yield evaluate
    for name in created:
        api.delete(BINDINGS, "", name)
        api.delete(VALIDATING, "", name)


@pytest.fixture
def in_holdfast(gate, holdfast, namespace):
    variables = [{"name": name, "expression": ours(source)} for name, source in VARIABLES.items()]
    site = with_variables(Location(), [Variable(**variable) for variable in variables])

    def evaluate(sources):
        messages = [shown(ours(source)) for source in sources]
        rules = {
            number: {"rule": f"target.metadata.name != 'case-{number}'", "message": f"$[[ {message} ]]"}
            for number, message in enumerate(messages)
            if site.compile(Expression, message, site.scope)
        }
        match = {"objectSelector": {"matchLabels": {"policy": "holdfast"}}}
        checks = [{"name": "cases", "require": list(rules.values())}]
        gate(DEPLOYMENT, match=match, variables=variables, preDeployChecks=checks)
        return [value_of(holdfast.api, namespace, "holdfast", n) if n in rules else ERROR for n in range(len(sources))]

    return evaluate


def test_expressions_give_the_same_values_as_in_kubernetes_but_for_known_differences(in_kubernetes, in_holdfast):
    sources, values = [*ALIKE, *DIFFERENT], []
    for start in range(0, len(sources), BATCH):
        batch = sources[start : start + BATCH]
        values += zip(batch, in_kubernetes(batch), in_holdfast(batch), strict=True)

    unexpected = [
        f"{source}: {theirs} in Kubernetes, {our} here"
        for source, theirs, our in values
        if (theirs != our) != (source in DIFFERENT)
    ]
    assert not unexpected, "\n".join(unexpected)
    assert sum(theirs != ERROR for _, theirs, _ in values) > 0.7 * len(sources)


def test_the_manual_has_each_known_difference():
    differences = (Path(__file__).parents[3] / "docs/reference/cel.md").read_text().partition("## Differences")[2]
    assert [words for words in DIFFERENT.values() if words not in " ".join(differences.split())] == []
