"""Who may write a Gate, and on what."""

import bisect

import pytest

from tests.cluster.support.manifests import CONFIG_MAP, DEPLOYMENT, NEVER, job_check, team_gate
from tests.cluster.support.outcomes import denial
from tests.cluster.support.teams import rule

LATER = {"group": "later.example", "kind": "Widget"}
REFUSED_KINDS = [
    ({"kind": "*"}, "must be a kind"),
    ({"group": "*", "kind": "Pod"}, "must be an API group"),
    ({"kind": "ResourceQuota"}, "never matches RBAC, quotas"),
    ({"group": "holdfast.dev", "kind": "Gate"}, "its own resources"),
    ({"kind": "Node"}, "Node is cluster-scoped"),
    ({"kind": "ConfigMap", "resource": "secrets"}, "the plural of ConfigMap is configmaps"),
    ({"kind": "Other", "resource": "resourcequotas"}, "is the plural of ResourceQuota"),
    ({"group": "coordination.k8s.io", "kind": "Other", "resource": "leases"}, "is the plural of Lease"),
    (LATER, "add `resource`"),
    (LATER | {"resource": "widgets"}, "may not update or delete widgets.later.example"),
    # `admin` reads these, and so does the account.
    ({"group": "apps", "kind": "ControllerRevision"}, 'resources: ["controllerrevisions"], verbs: [update, delete]'),
]


def test_a_namespaces_admin_is_refused_each_kind_that_is_not_theirs_to_gate(team):
    for kind, reason in REFUSED_KINDS:
        gate = team_gate(team.namespace, "gate", CONFIG_MAP, kind, preDeployChecks=[NEVER])
        assert reason in denial(team.admin("create", "-f-", stdin=gate, check=False)), kind

    broken = team_gate(team.namespace, "gate", CONFIG_MAP, preDeployChecks=[{"name": "a", "require": [{"rule": "("}]}])
    assert f"Gate {team.namespace}/gate does not compile" in denial(team.admin.apply(broken, check=False))


def many_values(count):
    return [{"key": "a", "operator": "NotIn", "values": [f"{number:060}" for number in range(count)]}]


def many_keys(count):
    return [{"key": f"{number:060}", "operator": "DoesNotExist"} for number in range(count)]


@pytest.mark.parametrize("terms", [many_values, many_keys])
def test_the_longest_selector_that_is_accepted_is_enforced(team, terms):
    def match(count):
        return {"objectSelector": {"matchExpressions": terms(count)}}

    def is_refused(count):
        gate = team_gate(team.namespace, "gate", CONFIG_MAP, match=match(count), preDeployChecks=[NEVER])
        written = team.admin("create", "--dry-run=server", "-f-", stdin=gate, check=False)
        assert written.returncode == 0 or "too long for the API server" in denial(written)
        return written.returncode != 0

    longest = bisect.bisect_left(range(1024), True, key=is_refused) - 1

    assert 100 < longest < 1023
    team.gate(CONFIG_MAP, match=match(longest), preDeployChecks=[NEVER])


def test_an_author_gains_no_right_from_a_gate_whoever_wrote_it_first(team, exporter):
    team.gate(DEPLOYMENT, preDeployChecks=[NEVER])
    team.grant(rule("gates.holdfast.dev", "get", "create", "patch"), rule("deployments.apps", "update"), to="author")

    def write(check):
        gate = team_gate(team.namespace, "gate", DEPLOYMENT, preDeployChecks=[check])
        return team.kubectl("author").apply(gate, check=False)

    on_target = NEVER | {"name": "on-target"}
    metrics = {"metricSource": {"url": f"http://{exporter.address}"}, "metricQueries": [{"name": "up", "query": "up"}]}
    as_the_account = [job_check("true"), NEVER | {"kind": "ConfigMap"}, NEVER | metrics]

    assert "may not delete deployments.apps" in denial(write(on_target))
    team.grant(rule("deployments.apps", "delete"), to="author")
    assert write(on_target).returncode == 0
    for check in as_the_account:
        assert 'resources: ["jobs"], verbs: [create]' in denial(write(check))
    team.grant(rule("jobs.batch", "create"), to="author")
    assert write(as_the_account[0]).returncode == 0
