"""From a request to its verdict, with the controller's own runner counting the answers."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from tests.unit.admission.world import (
    ALWAYS,
    JOB,
    NEVER,
    create,
    delete,
    namespace,
    policy,
    policy_object,
    template,
    update,
    using,
    waiver,
    web,
)
from webhook.admission.judging import judge_policy
from webhook.admission.stored import StoredObjects
from webhook.api.run import GateRun, Result
from webhook.checks.approval.check import ApprovalCheck
from webhook.checks.approval.runner import ApprovalRunner
from webhook.checks.check import StandIns
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.runners import Runners
from webhook.checks.stand_in import StatedOutcome
from webhook.controller.results.reruns import to_revoke
from webhook.controller.runs.pruning import prunable
from webhook.controller.settings import ControllerSettings
from webhook.kube.errors import ApiError, Busy
from webhook.meta.clock import Deadline
from webhook.meta.times import format_time
from webhook.offline.policies import PolicySet
from webhook.offline.testing.runs import healthy_run
from webhook.policy.advice import advise
from webhook.policy.compiled import Policy
from webhook.runs.machine import RunMachine
from webhook.server.runs import RunClient

ROBOT = "system:serviceaccount:shop:robot"


def approval(name="dba", **fields):
    return {"name": name, "approval": {"groups": ["dba"]} | fields}


class Desk:
    """One policy. It carries out each decision's writes, and steps the runs as the controller would."""

    def __init__(self, world, *checks, **spec):
        self.world = world
        self.policy = policy(**{"preDeployChecks": list(checks)} | spec)
        self.runs = {}
        self.jobs = StandIns({}, set())
        self._answers = 0
        self.answer("nobody", run="another-run", after=0)  # so that the kind is served
        runners = Runners({ApprovalCheck: ApprovalRunner(), CompiledJobCheck: StatedOutcome(self.jobs)})
        policies = PolicySet([self.policy], [])
        self._machine = RunMachine(policies=policies, runs=self, runners=runners, waivers=lambda: world.waivers)

    def live(self, name):
        return self.runs.get(name)

    def all(self):
        return list(self.runs.values())

    @property
    def run(self):
        return self.all()[-1]

    def send(self, request=None, **sender):
        decision = self.world.decide(request or create(**sender), self.policy)
        for noted in decision.updates:
            obj = self.runs[noted.name].to_json()
            for field, value in noted.spec.items():
                obj["spec"][field] = obj["spec"].get(field, {}) | value if isinstance(value, dict) else value
            self.save(GateRun.model_validate(obj))
        for run in decision.start:
            self.save(run.replace(metadata=run.metadata.replace(creation_timestamp=self.world.now)))
        return decision

    def answer(self, user, decision="Approved", *, groups=("dba",), run=None, after=1):
        self.world.wait(seconds=after)
        self._answers += 1
        metadata = {"name": f"answer-{self._answers}", "creationTimestamp": format_time(self.world.now)}
        spec = {"run": run or self.run.name, "decision": decision, "user": {"username": user, "groups": list(groups)}}
        about = {"apiVersion": "holdfast.dev/v1alpha1", "kind": "GateApproval"}
        self.world.add(about | {"metadata": metadata, "spec": spec})

    def step(self):
        while (status := self._machine.step(self.run, self.world.context()).status) != self.run.status:
            self.save(self.run.replace(status=status))
        return status

    def save(self, run):
        self.runs[run.name] = run
        self.world.add(run.to_json())


@pytest.mark.parametrize(
    ("check", "phase", "problem"),
    [
        ({"approval": {}}, "preDeployChecks", "needs groups or users"),
        ({"approval": {"users": ["a", "a"], "count": 2}}, "preDeployChecks", "count: is more than the 1"),
        ({"approval": {"groups": ["a"], "count": 0}}, "preDeployChecks", "greater than or equal to 1"),
        ({"approval": {"groups": ["a"], "timeout": "0s"}}, "preDeployChecks", "between 1s and 720h"),
        ({"approval": {"groups": ["$[[ target.metadata.name ]]"]}}, "preDeployChecks", "groups[0]"),
        ({"approval": {"groups": ["a"]}, "timeout": "1m"}, "preDeployChecks", "its bound is approval.timeout"),
        ({"approval": {"groups": ["a"]}} | JOB, "preDeployChecks", "cannot be combined"),
        ({"approval": {"groups": ["a"]}}, "validateHealths", "only before a deploy or a delete"),
        ({"approval": {"groups": ["a"]}}, "postDeleteChecks", "only before a deploy or a delete"),
    ],
)
def test_what_could_never_work_is_refused_with_the_policy(check, phase, problem):
    assert problem in str(Policy(policy_object(**{phase: [{"name": "check"} | check]})).problems[0])


def test_a_day_for_people_is_not_too_long_for_max_wait():
    assert advise(policy(preDeployChecks=[approval(timeout="48h")])) == []


def test_a_template_takes_its_approvers_from_a_literal_but_never_from_the_target():
    shared = template({"approval": {"groups": ["$[[ params.group ]]"]}}, {"name": "group"})

    def compiled(group):
        return Policy(policy_object(preDeployChecks=[using(group=group)]), find_template=lambda _: shared)

    assert compiled("dba").checks["PreDeploy"][0].spec.groups == ["dba"]
    assert compiled("$[[ target.metadata.name ]]").problems


@pytest.mark.parametrize(
    ("fields", "user", "groups", "counts"),
    [
        ({}, "bob", ["dba"], True),
        ({}, "bob", ["sales"], False),
        ({"users": ["bob"]}, "bob", [], True),
        ({}, "alice", ["dba"], False),
        ({"users": ["alice"]}, "alice", [], False),
        ({"allowRequester": True}, "alice", ["dba"], True),
        ({"allowRequester": True}, "alice", [], False),
        ({}, ROBOT, ["dba"], False),
        ({"users": [ROBOT]}, ROBOT, [], True),
    ],
)
@pytest.mark.parametrize(("decision", "verdict"), [("Approved", "Admit"), ("Rejected", "Deny")])
def test_who_counts(world, fields, user, groups, counts, decision, verdict):
    desk = Desk(world, approval(**fields))
    desk.send()
    desk.answer(user, decision, groups=groups)
    desk.step()
    assert desk.send().verdict == (verdict if counts else "Wait")


def test_a_request_is_held_for_a_job_and_for_the_controller_but_never_for_people(world):
    desk = Desk(world, JOB, approval())
    assert desk.send().worth_holding
    desk.jobs.outcomes["job"] = Result.PASSED, ""
    desk.step()
    waiting = desk.send()
    assert (waiting.verdict, waiting.worth_holding) == ("Wait", False)
    assert f"holdfast approve {desk.run.name}" in waiting.message
    desk.answer("bob")
    assert desk.send().worth_holding
    desk.step()
    assert desk.send().verdict == "Admit"


def test_a_request_is_held_for_a_soak_that_comes_first(world):
    assert Desk(world, ALWAYS | {"stableFor": "1m"}, approval()).send().worth_holding


def test_a_release_is_asked_about_once_although_a_soak_divides_its_runs(world):
    checks = [approval(), ALWAYS | {"stableFor": "1m"}, JOB]
    gate, context = policy(preDeployChecks=checks, release={"name": "shop", "version": "1"}), world.context()
    judged = judge_policy(gate, create(), [], context, stored=StoredObjects(None, context.deadline), called=True)
    assert [[check.name for check in run.plan.checks] for run in judged.pending] == [["dba"], ["always"], ["job"]]


def test_a_dry_run_asks_nobody(world):
    decision = Desk(world, approval()).send(dry_run=True)
    assert (decision.verdict, decision.start) == ("Admit", [])
    assert "it is a request for approval" in decision.warnings[0]


def test_an_answer_that_is_not_younger_than_its_run_is_for_another(world):
    desk = Desk(world, approval())
    desk.answer("bob", run=world.decide(create(), desk.policy).start[0].name)
    desk.send()
    desk.answer("carol", after=0)
    world.wait(seconds=5)
    assert desk.step().checks[0].approval.approved_by == []


def test_sending_the_request_takes_back_an_approval_but_not_a_rejection(world):
    desk = Desk(world, approval(count=2))
    desk.send()
    desk.answer("bob")
    desk.send(user="bob")
    desk.answer("carol")
    assert desk.step().checks[0].approval.approved_by == ["carol"]
    desk.answer("dave", "Rejected")
    desk.send(user="dave")
    assert desk.step().checks[0].approval.rejected_by == "dave"


@pytest.mark.parametrize(("approvers", "verdict"), [(["bob"], "Deny"), (["bob", "carol"], "Admit")])
def test_a_pass_admits_an_approver_only_if_it_does_not_need_them(world, approvers, verdict):
    desk = Desk(world, approval())
    desk.send()
    for user in approvers:
        desk.answer(user)
    desk.step()
    assert desk.send(user="bob").verdict == verdict
    assert desk.send().verdict == "Admit"


def test_whoever_loses_the_race_to_start_a_run_is_noted_as_a_sender_of_the_winners(world):
    (run,) = world.decide(create(user="bob"), policy(preDeployChecks=[approval()])).start
    client = Mock(**{"create.side_effect": ApiError(409, "exists"), "patch.return_value": run.to_json()})
    RunClient(client, lambda _: None).start([run], Deadline.after(60))
    name, changes = client.patch.call_args.args[2:]
    assert (name, list(changes["spec"]["senders"])) == (run.name, ["bob"])


def test_a_sender_who_cannot_be_noted_is_refused(world):
    desk = Desk(world, approval())
    verdicts = [desk.send(user=f"user-{number}").verdict for number in range(101)]
    assert (set(verdicts[:100]), verdicts[100], desk.send(user="user-7").verdict) == ({"Wait"}, "Deny", "Wait")


@pytest.mark.parametrize(("after", "result"), [(3599, "Passed"), (3601, "Failed")])
def test_what_counts_is_when_people_answered_and_not_when_the_controller_looked(world, after, result):
    desk = Desk(world, approval(timeout="1h"))
    desk.send()
    desk.step()
    desk.answer("bob", after=after)
    world.wait(hours=1)
    assert (desk.step().result, desk.run.status.stands_until) == (result, None)


def test_answers_that_cannot_be_read_are_waited_for_and_then_an_error(world):
    class Unreadable:
        def select(self, selection, timeout):
            raise Busy("too many requests")

    desk = Desk(world, approval(timeout="1h"))
    desk.send()
    world.reader = Unreadable()
    assert desk.step().result == "Running"
    world.wait(hours=2)
    assert desk.step().result == "Error"


def test_an_approval_keeps_for_valid_for_and_no_later_run_inherits_it(world):
    desk = Desk(world, approval(), JOB, validFor="1h")
    desk.jobs.outcomes["job"] = Result.PASSED, ""
    desk.send()
    desk.answer("bob")
    desk.step()
    world.waivers.append(waiver(checks=["job"], expiresAt=world.now + timedelta(minutes=1)))
    assert world.decide(create(), desk.policy).start[0].spec.checks[0].inherit_from is None
    world.wait(hours=1)
    assert (desk.send().waits_for_people, desk.step().checks[0].approval.approved_by) == (True, [])


def test_a_rejection_stands_for_a_day_whatever_is_waived_or_pruned(world):
    desk = Desk(world, approval(), JOB)
    desk.send()
    for user, decision in (("bob", "Approved"), ("carol", "Rejected")):
        desk.answer(user, decision)
    assert (desk.step().result, desk.jobs.started) == ("Failed", set())
    world.wait(hours=23)
    settings = ControllerSettings(identity="test", keep_runs_for=timedelta(minutes=1))
    assert prunable(desk.all(), lambda _: desk.policy, lambda _: True, settings, world.now) == []
    assert to_revoke(desk.run, desk.all()) == []
    world.waivers.append(waiver(expiresAt=world.now + timedelta(hours=5)))
    assert "rejected by carol" in desk.send(user="erin").message
    assert world.decide(create(web("web:2")), desk.policy).verdict == "Wait"
    world.wait(hours=1)
    assert desk.send().waits_for_people


@pytest.mark.parametrize(("waivable", "verdict", "result"), [(False, "Wait", "Running"), (True, "Admit", "Cancelled")])
def test_only_a_waivable_approval_is_waived(world, waivable, verdict, result):
    desk = Desk(world, approval(waivable=waivable))
    desk.send()
    world.waivers.append(waiver(policy="*"))
    assert (desk.send().verdict, desk.step().result) == (verdict, result)


@pytest.mark.parametrize("phase", ["preDeployChecks", "preDeleteChecks"])
@pytest.mark.parametrize(("waivable", "verdict"), [(False, "Deny"), (True, "Admit")])
def test_no_waiver_lets_an_object_be_relabelled_out_of_its_approval(world, phase, waivable, verdict):
    checks = {"preDeleteChecks": [NEVER]} | {phase: [approval(waivable=waivable)]}
    gate = policy(match={"objectSelector": {"matchLabels": {"tier": "prod"}}}, **checks)
    world.waivers.append(waiver(policy="*"))
    assert world.decide(update(web(labels={"tier": "prod"}), web()), gate).verdict == verdict


def test_a_rollback_skips_every_check_but_the_approval(world):
    gate = policy(preDeployChecks=[NEVER, approval(waivable=True), JOB], allowRollback=True)
    world.add(healthy_run(gate, web("web:1"), world.context()))
    decision = world.decide(update(web("web:2"), web("web:1")), gate)
    assert (decision.verdict, [check.name for check in decision.start[0].spec.checks]) == ("Wait", ["dba"])


def test_deleting_a_namespace_needs_the_approval_of_what_is_in_it(world):
    world.add(namespace(), web())
    desk = Desk(world, preDeleteChecks=[approval()])
    assert desk.send(delete(namespace())).waits_for_people
    desk.answer("bob")
    desk.step()
    assert desk.send(delete(namespace())).verdict == "Admit"
