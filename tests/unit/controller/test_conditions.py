from datetime import timedelta

import pytest

from tests.conditions import UnsoundStatusError, assert_sound
from tests.unit.admission.world import NOW
from webhook.api.conditions import with_condition

LATER = NOW + timedelta(minutes=1)


def test_the_transition_time_moves_only_with_the_status():
    first = with_condition([], "Ready", False, reason="NotInEffect", message="not yet", generation=1, now=NOW)
    (reworded,) = with_condition(
        first, "Ready", False, reason="WebhookUnavailable", message="down", generation=2, now=LATER
    )
    (changed,) = with_condition(first, "Ready", True, reason="Enforced", message="up", generation=2, now=LATER)

    assert (reworded.last_transition_time, reworded.reason, reworded.observed_generation) == (
        NOW,
        "WebhookUnavailable",
        2,
    )
    assert (changed.last_transition_time, changed.status) == (LATER, "True")


def test_conditions_are_sorted_bounded_and_the_same_when_written_again():
    once = with_condition(
        [], "Passed", None, reason="Running", message="x" * 5000, generation=1, now=NOW.replace(microsecond=7)
    )
    both = with_condition(once, "Finished", False, reason="Running", message="running", generation=1, now=NOW)

    assert [(each.type, each.status) for each in both] == [("Finished", "False"), ("Passed", "Unknown")]
    assert (len(both[1].message), both[1].last_transition_time) == (1024, NOW)
    assert with_condition(both, "Finished", False, reason="Running", message="running", generation=1, now=LATER) == both


@pytest.mark.parametrize(
    "lie", [{"reason": "WebhookUnavailable"}, {"observedGeneration": 1}, {"message": ""}, {"reason": "not camel"}]
)
def test_the_shared_assertion_refuses_a_status_that_lies(lie):
    def policy(**changes):
        (ready,) = with_condition([], "Ready", True, reason="Enforced", message="up", generation=2, now=NOW)
        status = {"observedGeneration": 2, "conditions": [ready.to_json() | changes]}
        return {"kind": "GatePolicy", "metadata": {"generation": 2}, "status": status}

    assert_sound(policy())
    with pytest.raises(UnsoundStatusError):
        assert_sound(policy(**lie))
