"""Which clusters a check means, and where their credentials are."""

import base64
import json

import pytest

from tests.unit.admission.world import JOB, make, policy, policy_object, template, using, web
from webhook.api.clusters import ClusterAccess
from webhook.api.run import Phase
from webhook.kube.clusters import RemoteCluster, kubeconfig_in, why_no_kubeconfig
from webhook.kube.config import connect_remote
from webhook.kube.errors import KubeconfigError
from webhook.languages.errors import EvaluationError
from webhook.offline.cluster import OfflineCluster
from webhook.policy.compiled import Policy

NAME, OWN = "$[[ target.metadata.name ]]", "$[[ target.metadata.namespace ]]"
ANY = {"clusterSelector": {"namespace": "fleet"}}
ACCESS = ClusterAccess(namespace="fleet", secret="east")
STATE = OfflineCluster(
    [
        make("Secret", "east", "fleet", labels={"app": "web"}, data={"kubeconfig": ""}),
        make("Secret", "argo", "fleet", labels={"argocd.argoproj.io/secret-type": "cluster"}),
        make("Secret", "typo", "fleet", labels={"app": "web"}, data={"kubecnofig": "", "ca": ""}),
        make("Secret", "web", "shop", data={"value": ""}),
    ]
)


def compiled(check):
    return policy(preDeployChecks=[check]).checks[Phase.PRE_DEPLOY][0]


def listed(name, namespace="fleet", secret="east"):
    return {"clusters": [{"name": name, "secretRef": {"namespace": namespace, "name": secret}}]}


def selecting(**fields):
    return {"clusterSelector": {"namespace": "fleet", **fields}}


def chosen(fields, target=None):
    found = compiled(JOB | fields).fleet.choose({"target": target or web()}, lambda it: STATE.select(it, 1))
    return [cluster.name for cluster in found]


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        (ANY, ["argo", "east"]),
        (selecting(matchLabels={"app": NAME}), ["east", "typo"]),
        (selecting(matchExpressions=[{"key": "app", "operator": "NotIn", "values": [NAME]}]), ["argo"]),
        (selecting(namespace=OWN, name=NAME), ["web"]),
        (listed(f"{NAME}-dr", OWN, NAME), ["web-dr"]),
        (ANY | listed("east"), ["east", "argo"]),
    ],
)
def test_which_clusters_are_chosen(fields, names):
    assert chosen(fields) == names


@pytest.mark.parametrize(
    ("fields", "name", "error"),
    [
        (selecting(matchLabels={"app": NAME}), "web,x", "is not a label value"),
        (selecting(name=NAME), "", "the result is empty"),
        (selecting(namespace=NAME), "fleet", "the target's own namespace"),
        (listed("a", NAME), "fleet", "the target's own namespace"),
        (listed("a", secret=NAME), "../x", "is not an object's name"),
        (listed(NAME), "in-cluster", "cannot be a cluster's name"),
        (ANY | listed("east", secret="other"), "web", "two clusters with different Secrets are named east"),
    ],
)
def test_a_target_cannot_widen_or_redirect_the_choice(fields, name, error):
    with pytest.raises(EvaluationError, match=error):
        chosen(fields, web() | {"metadata": {"name": name, "namespace": "shop"}})


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        (JOB | {"maxParallel": 2}, "maxParallel: needs clusters"),
        (JOB | ANY | {"maxParallel": 0}, "maxParallel"),
        (JOB | selecting(name="$[[ cluster.name ]]"), "clusterSelector.name: 'cluster' is not available here"),
        (JOB | {"when": "cluster.name == 'a'"}, "when: 'cluster' is not available here"),
        (JOB | selecting(namespace="$[[ target.spec.where ]]"), "clusterSelector.namespace: must be a literal"),
        (JOB | selecting(matchLabels={"a,b": "c"}), "is not a label key"),
        ({"name": "a", "require": [{"rule": "true"}]} | ANY, "clusterSelector: needs a kind"),
        ({"name": "a", "kind": "Pod", "cached": True} | ANY, "cached: cannot be combined"),
        ({"name": "a", "httpCheck": {"url": "https://example.com"}} | ANY, "cannot be combined with httpCheck"),
    ],
)
def test_what_cannot_work_is_refused(check, problem):
    (found,) = Policy(policy_object(preDeployChecks=[check])).problems
    assert problem in str(found).replace(", line 1", "")


@pytest.mark.parametrize("fields", [ANY, listed("east", "shop")])
def test_a_gate_has_no_other_clusters_even_through_a_template(fields):
    for check in (JOB | fields, using()):
        gate = policy_object(preDeployChecks=[check]) | {"kind": "Gate", "metadata": {"name": "a", "namespace": "shop"}}
        shared = template({"jobCheck": JOB["jobCheck"]} | fields)
        assert "a Gate cannot read other clusters" in str(Policy(gate, find_template={"shared": shared}.get).problems)


@pytest.mark.parametrize(
    "check",
    [
        JOB | selecting(name=NAME),
        JOB | listed("a", secret=NAME),
        JOB | ANY | {"when": "cluster.name == target.metadata.name"},
        {"name": "a", "jobCheck": {"jobRef": {"kind": "Secret", "namespace": "a", "name": NAME}}},
        {"name": "a", "kind": "Pod", "resourceName": "$[[ {'east': target.metadata.name}[cluster.name] ]]"} | ANY,
    ],
)
def test_a_runs_key_covers_what_the_templates_read(check):
    first, again, other = (compiled(check).filled({"target": web(name=name)}) for name in "aab")
    assert first == again != other


@pytest.mark.parametrize(
    ("source", "spec", "secret", "key"),
    [
        ("ClusterAPI", {}, "east-kubeconfig", "value"),
        ("Sveltos", {}, "east-sveltos-kubeconfig", ""),
        ("Sveltos", {"kubeconfigName": "own", "kubeconfigKeyName": "re-kubeconfig"}, "own", "re-kubeconfig"),
    ],
)
def test_each_inventory_says_where_its_kubeconfig_is(source, spec, secret, key):
    access = RemoteCluster.of(make("Cluster", "east", "fleet", spec=spec), source).access
    assert (access.namespace, access.secret, access.key) == ("fleet", secret, key)


def test_a_sveltos_cluster_in_pull_mode_has_no_kubeconfig():
    assert "pullMode" in why_no_kubeconfig({"spec": {"pullMode": True}})
    assert why_no_kubeconfig({"spec": {"pullMode": False}}) is None


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ('{"bearerToken": "hunter2', "not a JSON object"),
        ('["hunter2"]', "not a JSON object"),
        (json.dumps({"execProviderConfig": {"command": "hunter2"}}), "needs an exec plugin"),
        (json.dumps({"awsAuthConfig": {"clusterName": "hunter2"}}), "needs an exec plugin"),
        (json.dumps({"tlsClientConfig": {"insecure": False}}), "has no credentials"),
        (json.dumps({"bearerToken": ["hunter2"]}), "not a valid kubeconfig"),
        (json.dumps({"bearerToken": "a", "tlsClientConfig": {"caData": base64.b64encode(b"hunter2").decode()}}), "PEM"),
    ],
)
def test_an_unusable_argo_cd_secret_is_explained_and_not_quoted(config, error):
    with pytest.raises(KubeconfigError, match=error) as raised:
        connect_remote(kubeconfig_in({"server": b"https://127.0.0.1:1", "config": config.encode()}, ACCESS))
    assert "hunter2" not in str(raised.value)
