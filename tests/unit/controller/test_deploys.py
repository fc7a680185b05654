"""Which revisions get a PostDeploy run, when they come faster than the reconciler or in an awkward order."""

from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.unit.admission.world import ALWAYS, NOW, namespace, policy_object
from tests.unit.controller.simulation import Simulation, widget
from webhook.api.run import MAX_UNFINISHED_RUNS
from webhook.controller.deploys import reconciler as deploys
from webhook.controller.deploys import watches
from webhook.kube.informer import Informer
from webhook.kube.resources import Resource
from webhook.meta.times import format_time
from webhook.offline.cluster import OfflineCluster
from webhook.policy.store import store_policy

WIDGETS = Resource("example.com", "v1", "widgets", "Widget")


class Watching:
    """The test plays the watch, and says when the reconciler gets its turn."""

    def __init__(self, monkeypatch):
        self.runs, self.keys, self.existing = [], {}, []
        self.after_listing = lambda: None
        self._version = 100
        watching = self

        class Played(Informer):
            def start(self):
                watching.informer = self
                for obj in watching.existing:
                    watching.see(obj)
                watching.after_listing()
                self.synced.set()

        monkeypatch.setattr(watches, "Informer", Played)
        store = SimpleNamespace(
            informer=SimpleNamespace(listen=lambda _: None),
            create=self.runs.append,
            cached=lambda _: None,
            unfinished=lambda namespace: [run for run in self.runs if run.spec.target.namespace == namespace],
            deploys_of=lambda _, uid: [run for run in self.runs if run.spec.target.uid == uid],
        )
        connection = SimpleNamespace(
            client=SimpleNamespace(impersonating=lambda _: None), discovery=SimpleNamespace(find=lambda *_: WIDGETS)
        )
        self.environment = replace(Simulation().environment, reader=OfflineCluster())
        self.reconciler = deploys.DeployReconciler(
            connection,
            runs=store,
            environment=self.environment,
            enqueue=self.keys.setdefault,
            clock=self._clock,
            wake_policy=lambda _: None,
        )

    def follow(self, **spec):
        obj = policy_object(kind="Widget", **{"record": {"release": "$[[ target.spec.release ]]"}} | spec)
        obj["metadata"] |= {"creationTimestamp": format_time(NOW), "resourceVersion": "1", "generation": 1}
        self.reconciler.follow(store_policy("holdfast-system", obj, None))

    def see(self, obj):
        self._version += 1
        made = {"creationTimestamp": format_time(NOW - timedelta(days=1)), "resourceVersion": str(self._version)}
        self.informer.remember(obj | {"metadata": obj["metadata"] | made})

    def work(self):
        return [self.reconciler.reconcile(key) for key in self.keys]

    def _clock(self):
        return NOW + timedelta(seconds=len(self.runs))


@pytest.fixture
def watching(monkeypatch):
    return Watching(monkeypatch)


def test_what_was_healthy_before_the_policy_is_recorded_even_if_a_deploy_replaces_it_at_once(watching):
    watching.existing = [widget(release=1)]
    watching.follow(validateHealths=[ALWAYS], allowRollback=True)
    watching.see(widget(release=2, ready=False))

    watching.work()
    watching.work()

    # The first was never validated, so it has no record for a promotion to find.
    assert [(len(run.spec.checks), run.spec.record) for run in watching.runs] == [(0, {}), (1, {"release": "2"})]


def test_an_object_is_checked_even_if_its_turn_comes_before_the_policy_has_all_its_watches(watching):
    def empty_the_queue():
        watching.work()
        watching.keys.clear()

    watching.existing, watching.after_listing = [widget(release=1)], empty_the_queue
    watching.follow(validateHealths=[ALWAYS], checkExisting=True)

    watching.work()

    assert [run.spec.record for run in watching.runs] == [{"release": "1"}]


def test_a_revision_that_skipped_its_checks_by_being_replaced_is_not_recorded(watching):
    watching.follow(validateHealths=[ALWAYS], allowRollback=True)
    watching.see(widget(release=1))
    watching.see(widget(release=2, ready=False))

    watching.work()

    assert [run.spec.record for run in watching.runs] == [{"release": "2"}]


def test_a_run_waits_for_the_namespace_that_its_record_reads(watching):
    watching.follow(validateHealths=[ALWAYS], record={"env": "$[[ namespaceObject.metadata.labels.env ]]"})
    watching.see(widget())
    assert (watching.work(), watching.runs) == ([5], [])

    watching.environment.reader.add([namespace(labels={"env": "prod"})])
    watching.work()

    assert [run.spec.record for run in watching.runs] == [{"env": "prod"}]


def test_a_policy_that_does_not_compile_loses_none_of_its_history_to_pruning(watching):
    watching.follow(validateHealths=[ALWAYS])
    watching.see(widget())
    watching.work()

    watching.follow(validateHealths=[{"name": "typo", "require": [{"rule": "tr ue"}]}])

    assert watching.reconciler.target_exists(watching.runs[0])


def test_past_the_cap_on_unfinished_runs_a_deploy_waits_for_its_run_and_other_namespaces_do_not(watching):
    watching.follow(validateHealths=[ALWAYS])
    for number in range(MAX_UNFINISHED_RUNS + 1):
        watching.see(widget(f"web-{number}"))
    watching.see(widget("elsewhere", namespace="other"))

    *_, one_too_many, elsewhere = watching.work()

    assert (one_too_many, elsewhere, len(watching.runs)) == (5, None, MAX_UNFINISHED_RUNS + 1)
