"""What Helm and kubectl do around a gate, which no webhook can prevent. docs/reference/clients.md warns of each."""

import json

import pytest

from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map
from tests.cluster.support.outcomes import denial
from tests.cluster.support.waiting import eventually


@pytest.fixture
def helm_here(helm, namespace):
    return helm.using("--namespace", namespace)


@pytest.fixture
def chart(tmp_path):
    """Two ConfigMaps, `first` and `second`, that hold the value `version`."""
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    for name in ("first", "second"):
        template = config_map(None, name, version="{{ .Values.version }}")
        (tmp_path / "templates" / f"{name}.yaml").write_text(json.dumps(template))
    return tmp_path


def test_helm_uninstall_deletes_the_rest_of_the_release_and_hides_the_denial(gate, helm_here, chart, here):
    helm_here("install", "shop", chart)
    gate(CONFIG_MAP, match={"names": ["first"]}, preDeleteChecks=[NEVER])

    result = helm_here("uninstall", "shop", check=False)

    assert "failed to delete release" in result.stderr
    assert "the gate is shut" not in result.stdout + result.stderr
    assert (here.exists("configmap", "first"), here.exists("configmap", "second")) == (True, False)
    assert helm_here.json("status", "shop")["info"]["status"] == "uninstalling"
    eventually(lambda: "the gate is shut" in here("events", "--for=configmap/first").stdout)

    gate(CONFIG_MAP, match={"names": ["first"]}, preDeleteChecks=[NEVER | {"when": "false"}])
    helm_here("uninstall", "shop")
    assert not here.exists("configmap", "first")


@pytest.mark.parametrize(("allow_rollback", "status", "version"), [(False, "failed", "2"), (True, "deployed", "1")])
def test_helms_rollback_on_failure_is_gated_unless_the_policy_allows_rollbacks(
    gate, holdfast, helm_here, chart, here, allow_rollback, status, version
):
    helm_here("install", "shop", chart, "--set=version=1")
    only_first_to_2 = {"rule": "target.metadata.name == 'first' && target.data.version == '2'"}
    policy = gate(
        CONFIG_MAP,
        match={"names": ["first", "second"]},
        preDeployChecks=[{"name": "picky", "require": [only_first_to_2]}],
        allowRollback=allow_rollback,
    )
    if allow_rollback:
        eventually(lambda: [run["status"]["result"] for run in holdfast.runs(policy)] == ["Passed", "Passed"])

    result = helm_here("upgrade", "shop", chart, "--set=version=2", "--rollback-on-failure", check=False)

    assert "check picky failed" in result.stderr
    assert helm_here.json("status", "shop")["info"]["status"] == status
    assert [here.json("get", "configmap", name)["data"]["version"] for name in ("first", "second")] == [version, "1"]


def test_replace_force_deletes_first_so_only_a_delete_check_saves_the_object(gate, here, namespace):
    def replace():
        return here("replace", "--force", "-f", "-", stdin=config_map(namespace, mode="new"), check=False)

    here.apply(config_map(namespace))

    gate(CONFIG_MAP, preDeployChecks=[NEVER], preDeleteChecks=[NEVER])
    assert "the gate is shut" in denial(replace())
    assert here.exists("configmap", "settings")

    gate(CONFIG_MAP, preDeployChecks=[NEVER])
    assert "the gate is shut" in denial(replace())
    assert not here.exists("configmap", "settings")


def test_a_held_put_ends_in_a_conflict_if_its_target_changes_and_a_repeat_uses_the_pass(gate, latch, here, namespace):
    here.apply(config_map(namespace))
    gate(CONFIG_MAP, preDeployChecks=[latch.check()])
    changed = config_map(namespace, mode="new")

    replacing = here.start("replace", "-f", "-", stdin=changed)
    latch.wait_for()
    here("annotate", "configmap/settings", "seen=yes")
    latch.open()

    assert "(Conflict)" in replacing.wait(check=False).stderr
    assert "replaced" in here("replace", "-f", "-", stdin=changed).stdout
    assert latch.calls == 1
