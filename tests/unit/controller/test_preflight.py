from types import SimpleNamespace

import pytest

from tests.unit.admission.world import JOB, NEVER, NOW, policy
from webhook.api.run import Phase
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.job.preflight import JobPreflight
from webhook.checks.job.runner import JobRunner
from webhook.checks.objects.check import ObjectCheck
from webhook.checks.objects.runner import ObjectRunner
from webhook.checks.runners import Runners
from webhook.controller.policies.preflight import Preflight
from webhook.controller.settings import ControllerSettings
from webhook.kube.errors import ApiError, KindNotServed, ReadError


class Trial:
    """A policy with one Job, whose dry runs meet `errors` in turn and then succeed."""

    is_remote = False

    def __init__(self, *errors):
        self.policy = policy(preDeployChecks=[JOB], match={"namespaces": ["shop"]})
        self.dry_runs = 0
        self.read_error = KindNotServed()
        self._errors = list(errors)
        policies = SimpleNamespace(cached=lambda _: self.policy)
        self.jobs = JobPreflight(self, lambda _: None)
        runners = Runners({CompiledJobCheck: JobRunner(self, None, self.jobs), ObjectCheck: ObjectRunner(None)})
        self.preflight = Preflight(
            settings=ControllerSettings("test"),
            policies=policies,
            reader=self,
            metrics_of=lambda _: None,
            runners=runners,
            enqueue=lambda *_: None,
            changed=lambda _: None,
        )

    def of(self, _):
        return self

    def require_rights(self, _, logs):
        pass

    def create(self, job, dry_run):
        self.dry_runs += dry_run
        if self._errors:
            raise self._errors.pop(0)

    def probe(self, selection):
        raise self.read_error

    def look(self):
        self.preflight.reconcile(self.policy.ref)
        return [failed.failure_message for failed in self.preflight.failed_clusters(self.policy, [], NOW)]


REFUSED = ApiError(403, "no Jobs here")
FAULT = "check job: its Job was refused in namespace shop: no Jobs here"


def test_dry_runs_go_on_until_recovery_and_then_stop():
    trial = Trial(REFUSED, REFUSED)
    assert [trial.look() for _ in range(5)] == [[FAULT], [FAULT], [], [], []]
    assert trial.dry_runs == 3


def test_a_look_that_an_outage_cuts_short_is_made_again_in_full():
    trial = Trial(ApiError(0, "no answer"), REFUSED)
    with pytest.raises(ApiError):
        trial.look()
    assert trial.look() == [FAULT]


def test_a_refusal_that_a_run_reports_too_is_said_once():
    trial = Trial(*[REFUSED] * 3)
    trial.look()
    job = {"metadata": {"namespace": "shop"}, "spec": {}}
    trial.jobs.note_refusal(trial.policy.ref, trial.policy.checks[Phase.PRE_DEPLOY][0], job)
    assert trial.look() == [FAULT]


@pytest.mark.parametrize(("check", "needs_to_read"), [(JOB, True), (NEVER, False)])
def test_only_a_deploy_check_that_takes_time_needs_to_read_what_the_policy_matches(check, needs_to_read):
    trial = Trial()
    trial.policy = policy(preDeployChecks=[check], match={"namespaces": ["shop"]})
    trial.read_error = ReadError("Grant the rule")
    assert any("Grant the rule" in fault for fault in trial.look()) == needs_to_read
