"""The commands' logic for whoever reads only GateResults."""

from datetime import timedelta

import pytest

from tests.unit.cli.builders import NOW, WEB, run
from tests.unit.cli.test_view import BACKUP, HELD, command
from webhook.api import names
from webhook.api.base import Condition, Metadata
from webhook.api.result import GateResult, LatestDeploy
from webhook.api.run import CheckStatus, Phase, Result
from webhook.cli import json_output
from webhook.cli.commands.logs.choosing import run_to_show
from webhook.cli.commands.status.snapshot import Focus, narrow
from webhook.cli.commands.status.view import View
from webhook.cli.commands.wait.published import after_deploy, published_deletes, unpublished_deletes
from webhook.cli.commands.wait.result import WaitResult
from webhook.cli.results import as_run
from webhook.cli.session import CommandError
from webhook.controller.results.content import spec_of, status_of

FAILED_JOB = BACKUP.replace(
    result=Result.FAILED, finished_at=NOW, tries=1, exit_code=3, log="cause\nend", log_tail="end", show_log=True
)
FINISHED = Condition(
    type="Finished", status="True", reason="Failed", message="no", observed_generation=2, last_transition_time=NOW
)
FAILED = run(
    "Failed", phase=Phase.PRE_DELETE, requester="ada", status={"checks": [FAILED_JOB], "conditions": [FINISHED]}
)


def result(of, *, state="now", current=True, policies=None, annotations=None):
    latest = state and LatestDeploy(
        version="v1", fingerprint=state, current=current, policies=policies or [of.spec.policy]
    )
    metadata = Metadata(name=of.name, annotations=annotations)
    return GateResult(metadata=metadata, spec=spec_of(of), status=status_of(of, latest))


def answer(*results):
    return after_deploy(results, lambda _: "now")


def test_a_result_gives_the_json_that_its_run_does():
    assert json_output.of_run(as_run(result(FAILED))) == json_output.of_run(FAILED)


def test_a_team_is_offered_only_what_it_may_do_and_is_not_told_that_nothing_is_gated():
    def shown(focus, *runs):
        snapshot = narrow(focus, [], runs=runs, waivers=[], now=NOW)
        snapshot.for_team = True
        return [text.plain.strip() for text in View(snapshot, command).lines()]

    assert shown(Focus("shop"))[0] == "Namespace shop: nothing is waiting."
    assert [
        text for text in shown(Focus("shop"), HELD) + shown(Focus(run=FAILED.name), FAILED) if "holdfast" in text
    ] == [
        f"follow: holdfast status {HELD.name} -n shop --watch",
        f"log: holdfast logs {FAILED.name} -n shop",
        f"retry, with the role edit: holdfast rerun {FAILED.name} -n shop",
    ]


@pytest.mark.parametrize("outcome", ["Passed", "Failed", "Error"])
def test_the_result_that_the_controller_ties_to_the_live_object_answers(outcome):
    assert answer(result(run(revision="b"), state=None), result(run(outcome))).result == outcome


@pytest.mark.parametrize(
    "results",
    [
        [result(run(), state="earlier")],
        [result(run(), current=False)],
        [result(run(), policies=["shop", "slow"])],
        [result(run()), result(run(of="slow"), state="earlier")],
        [result(run("Failed"), annotations={names.RERUN_ANNOTATION: "now"})],
    ],
)
def test_any_other_result_is_waited_out_for_as_long_as_it_takes(results):
    status = answer(*results)
    assert (status.result, status.may_be_unchecked) == (WaitResult.WAITING, False)


@pytest.mark.parametrize("results", [[], [result(run(), state=None)], [result(run(phase=Phase.PRE_DEPLOY))]])
def test_with_no_result_that_stands_the_object_may_be_unchecked(results):
    status = answer(*results)
    assert (status.result, status.may_be_unchecked) == (WaitResult.WAITING, True)


def test_the_last_delete_is_waited_for_until_each_policy_has_a_result():
    def recorded(uid, version, policy="shop"):
        metadata = {"resourceVersion": str(version), "labels": {names.POLICY_LABEL: policy}}
        return {"metadata": metadata, "involvedObject": {"uid": uid}}

    runs = [run(phase=Phase.POST_DELETE)]
    assert unpublished_deletes([], runs) == []
    assert unpublished_deletes([recorded("earlier", 9), recorded(WEB.uid, 10)], runs) == []
    assert len(unpublished_deletes([recorded(WEB.uid, 9), recorded("later", 10)], runs)) == 1
    assert len(unpublished_deletes([recorded(WEB.uid, 9), recorded(WEB.uid, 10, "other")], runs)) == 1


def test_a_failure_after_a_delete_that_is_being_repeated_is_no_answer():
    (status,) = published_deletes(WEB.uid, [run("Failed", phase=Phase.POST_DELETE, revoked=True)])
    assert status.result is WaitResult.WAITING


def test_logs_are_of_the_newest_run_with_a_job_unless_one_is_still_to_come():
    without_job = run(status={"checks": [CheckStatus(name="smoke", result=Result.PASSED)]})
    queued = run("Pending", revision="b", asked_at=NOW + timedelta(seconds=1))
    runs = [FAILED, without_job, queued]

    assert run_to_show(runs, None, follow=False) is FAILED
    assert run_to_show(runs, None, follow=True) is queued
    assert run_to_show(runs, "backup", follow=True) is FAILED
    with pytest.raises(CommandError, match="Did you mean backup"):
        run_to_show(runs, "bakup", follow=False)
