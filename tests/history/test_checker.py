"""The checker flags each kind of bad history, and not the good one next to it."""

import subprocess
import sys

import pytest

from hack.history.manifests import BANNED, BROKEN, KEPT, MEMBERS
from hack.history.record import ABSENT, Ref
from tests.history.story import CLAIM, NAMESPACE, SETTINGS, WIDGET, Story

TERMINATING = {"deletionTimestamp": "2030-01-01T00:00:00Z"}


@pytest.fixture
def story():
    return Story()


def test_it_shares_no_code_with_the_product():
    program = "import sys, hack.history.trial; sys.exit('webhook' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


class TestEveryChangeHasItsOwnPass:
    @pytest.mark.parametrize(("says", "broken"), [("passed", []), ("failed", ["unchecked"]), (None, ["unchecked"])])
    def test_the_job_must_have_passed(self, story, says, broken):
        story.validate("a", "b", says=says)
        story.store(SETTINGS, "b")

        assert story.broken() == broken

    def test_a_pass_that_comes_late(self, story):
        story.store(SETTINGS, "b")
        story.validate("a", "b")

        assert story.broken() == ["unchecked"]

    def test_a_pass_for_another_version(self, story):
        story.validate("a", "c")
        story.store(SETTINGS, "b")

        assert story.broken() == ["unchecked"]

    @pytest.mark.parametrize("way", [["b", "a", "b"], [ABSENT, "a", ABSENT, "a"]], ids=["update", "create"])
    def test_a_pass_that_is_used_twice(self, story, way):
        seen, old = set(), "a"
        for new in way:
            if new and (old, new) not in seen:
                story.validate(old, new)
            seen.add((old, old := new))
            story.store(SETTINGS, new) if new else story.remove(SETTINGS)

        assert story.broken() == ["unchecked"]

    def test_an_unused_pass_from_before_the_object_changed(self, story):
        story.validate("a", "b")
        for old, new in ("ac", "ca"):
            story.validate(old, new)
            story.store(SETTINGS, new)
        story.store(SETTINGS, "b")

        assert story.broken() == ["unchecked"]

    def test_a_rule_that_fails(self, story):
        story.job("widgets/prepare", WIDGET, ABSENT, KEPT)
        story.store(WIDGET, KEPT)
        story.job("widgets/export", WIDGET, KEPT, ABSENT)
        story.remove(WIDGET)

        assert story.broken() == ["unchecked"]

    def test_metadata_needs_no_pass(self, story):
        story.store(SETTINGS, "a", metadata={"annotations": {"seen": "yes"}})

        assert story.broken() == []

    def test_a_delete_counts_from_when_it_began(self, story):
        story.store(CLAIM, metadata=TERMINATING)
        story.back_up()
        story.remove(CLAIM)

        assert story.broken() == ["unchecked"]

    @pytest.mark.parametrize(("ready", "broken"), [(False, []), (True, ["unchecked"])])
    def test_a_successor_gates_once_it_is_ready(self, story, ready, broken):
        story.remove(Ref("GatePolicy", "", "settings"))
        story.apply_policy("settings", status={})
        if ready:
            story.apply_policy("settings")
        story.store(SETTINGS, "b")

        assert story.broken() == broken


class TestAWaiverCoversWhatItNames:
    @pytest.mark.parametrize(
        ("waiver", "broken"),
        [
            ({"target": {"namespace": "shop", "name": "data"}}, []),
            ({"target": {"kind": "Namespace", "name": "shop"}}, []),
            ({"target": {"namespace": "shop", "name": "shop"}}, ["unchecked"]),
            ({"checks": ["not-mounted"]}, ["unchecked"]),
        ],
    )
    def test_in_a_namespace_that_is_deleted(self, story, waiver, broken):
        story.waive("claims", **waiver)
        story.store(NAMESPACE, metadata=TERMINATING)
        story.remove(CLAIM, SETTINGS, NAMESPACE)

        assert story.broken() == broken

    def test_one_that_is_long_gone(self, story):
        story.remove(story.waive("claims"))
        story.seconds += 60
        story.remove(CLAIM)

        assert story.broken() == ["unchecked"]


class TestOneChangeRunsEachJobOnce:
    def test_a_second_job(self, story):
        story.validate("a", "b", says=None)
        story.validate("a", "b")

        assert story.broken() == ["repeated"]

    def test_a_job_after_its_change_was_stored(self, story):
        story.validate("a", "b")
        story.store(SETTINGS, "b")
        story.validate("a", "b")

        assert story.broken() == ["repeated"]

    def test_one_that_failed_may_run_again(self, story):
        for _ in range(2):
            story.validate("a", BROKEN, says="failed")

        assert story.broken() == []

    @pytest.mark.parametrize(("edited", "broken"), [(0, ["repeated"]), (1, [])], ids=["another", "the same"])
    def test_a_check_is_edited(self, story, edited, broken):
        story.validate("a", "b")
        story.policies["settings"]["spec"]["preDeployChecks"][edited]["when"] = "true"
        story.apply_policy("settings")
        story.validate("a", "b")

        assert story.broken() == broken

    @pytest.mark.parametrize(("waived", "broken"), [("allowed", ["repeated"]), ("validate", [])])
    def test_a_check_is_waived(self, story, waived, broken):
        story.validate("a", "b", says=None)
        story.remove(story.waive("settings", checks=[waived]))
        story.validate("a", "b")

        assert story.broken() == broken

    @pytest.mark.parametrize(("user", "broken"), [("alice", []), ("bob", ["repeated"])])
    def test_only_its_own_user_supersedes_it(self, story, user, broken):
        began = story.now()
        story.validate("a", "b", says=None)
        story.command(SETTINGS, "c", 429, user=user, abandoned=True)
        story.validate("a", "b")
        story.command(SETTINGS, "b", 200, began=began)

        assert story.broken() == broken

    def test_one_rerun_allows_one_more(self, story):
        run, spec = Ref("GateRun", "", "run"), {"target": SETTINGS._asdict()}
        story.store(run, spec=spec)
        story.validate("a", "b", says=None)
        story.store(run, spec=spec | {"revoked": True})
        story.validate("a", "b")
        assert story.broken() == []

        story.validate("a", "b")
        assert story.broken() == ["repeated"]


class TestARelease:
    WEB, API = (Ref("ConfigMap", "shop", name) for name in MEMBERS[:2])
    RELEASE = Ref("Release", "shop", "shop")

    def ship(self, story, version, *members):
        story.job("releases/migrate", self.RELEASE, ABSENT, version)
        for member in members:
            story.store(member, version)

    def test_one_pass_serves_every_member(self, story):
        self.ship(story, "a", self.WEB, self.API)
        story.job("releases/dump", self.RELEASE, ABSENT, ABSENT)
        story.remove(self.WEB, self.API)

        assert story.broken() == []

    def test_a_job_for_each_member(self, story):
        self.ship(story, "a", self.WEB)
        self.ship(story, "a", self.API)

        assert story.broken() == ["repeated"]

    def test_a_pass_from_before_another_version(self, story):
        self.ship(story, "a", self.WEB)
        self.ship(story, "b", self.WEB)
        story.store(self.API, "a")

        assert story.broken() == ["unchecked"]

    @pytest.mark.parametrize(("marked_first", "broken"), [(True, ["unchecked"]), (False, [])])
    def test_a_pass_dates_from_when_its_run_says_so(self, story, marked_first, broken):
        spec = {"policy": "releases", "target": self.WEB._asdict(), "release": {"name": "shop", "version": "b"}}
        steps = [
            lambda: story.store(Ref("GateRun", "", "b"), spec=spec, status={"result": "Passed"}),
            lambda: story.store(self.WEB, "a"),
        ]
        self.ship(story, "a")
        self.ship(story, "b")
        for step in steps if marked_first else reversed(steps):
            step()
        story.store(self.API, "b")

        assert story.broken() == broken

    def test_a_members_second_change(self, story):
        self.ship(story, "a", self.WEB)
        story.job("releases/dump", self.RELEASE, ABSENT, ABSENT)
        story.remove(self.WEB)
        story.store(self.WEB, "a")

        assert story.broken() == ["unchecked"]

    def test_a_member_that_is_newer_than_the_backup(self, story):
        self.ship(story, "a", self.WEB)
        story.job("releases/dump", self.RELEASE, ABSENT, ABSENT)
        story.store(self.API, "a")
        story.remove(self.WEB, self.API)

        assert story.broken() == ["unchecked"]


class TestAProtectedPolicy:
    POLICY = Ref("GatePolicy", "", "claims")

    def test_it_goes_before_what_it_guards(self, story):
        story.remove(self.POLICY)

        assert story.broken() == ["unprotected"]

    def test_it_goes_after(self, story):
        story.command(self.POLICY, ABSENT, 403)
        story.back_up()
        story.remove(CLAIM, self.POLICY)

        assert story.broken() == []

    def test_it_is_kept_with_nothing_to_guard(self, story):
        story.back_up()
        story.remove(CLAIM)
        story.command(self.POLICY, ABSENT, 403)

        assert story.broken() == ["refused"]


class TestHoldfastDoesNotSeeItself:
    @pytest.fixture
    def own_pod(self, story):
        """Named as the claim that it mounts."""
        pod = Ref("Pod", "shop", CLAIM.name)
        job = story.store(Ref("Job", "shop", "backup"), metadata={"ownerReferences": [{"kind": "GateRun", "uid": "1"}]})
        return pod._asdict() | {"uid": story.store(pod, metadata={"ownerReferences": [{"kind": "Job", "uid": job}]})}

    def test_a_run_for_its_own_pod(self, story, own_pod):
        story.store(Ref("GateRun", "", "run"), spec={"target": own_pod})

        assert story.broken() == ["saw itself"]

    @pytest.mark.usefixtures("own_pod")
    def test_a_denial_because_of_its_own_pod(self, story):
        story.command(CLAIM, ABSENT, 403)

        assert story.broken() == ["refused"]

    def test_a_denial_because_of_a_users_pod(self, story):
        story.store(Ref("Pod", "shop", CLAIM.name))
        story.command(CLAIM, ABSENT, 403)
        story.command(NAMESPACE, ABSENT, 403)

        assert story.broken() == []


class TestWhatPassesGetsThrough:
    @pytest.mark.parametrize("code", [403, 404, 429, 500])
    def test_a_refusal_for_no_reason(self, story, code):
        story.validate("a", "b")
        story.command(SETTINGS, "b", code)

        assert story.broken() == ["refused"]

    def test_refusals_with_a_reason(self, story):
        story.command(SETTINGS, BANNED, 403)
        story.validate("a", BROKEN, says="failed")
        story.command(SETTINGS, BROKEN, 403)
        story.command(SETTINGS, "a", 409)
        story.command(WIDGET, ABSENT, 404)

        assert story.broken() == []

    @pytest.mark.parametrize(("third", "broken"), [("d", []), ("b", ["refused"])])
    def test_a_user_who_keeps_asking_for_something_else(self, story, third, broken):
        for version in "bc":
            story.command(SETTINGS, version, 429, abandoned=True)
        story.command(SETTINGS, third, 403)

        assert story.broken() == broken

    @pytest.mark.parametrize(("code", "broken"), [(200, []), (403, ["refused", "refused"])])
    def test_of_one_users_two_commands_one_wins(self, story, code, broken):
        first, second = story.now(), story.now()
        story.command(SETTINGS, "b", code, began=first)
        story.command(SETTINGS, "c", 403, began=second)

        assert story.broken() == broken

    def test_a_namespace_that_never_finishes(self, story):
        story.back_up()
        story.store(NAMESPACE, metadata=TERMINATING)

        assert story.broken() == ["stuck"]

    def test_an_object_that_outlives_its_owner(self, story):
        story.store(CLAIM, metadata={"ownerReferences": [{"kind": "ConfigMap", "uid": "gone"}]})

        assert story.broken() == ["stuck"]
