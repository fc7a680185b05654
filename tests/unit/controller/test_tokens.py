from datetime import UTC, datetime, timedelta

import pytest

from webhook.controller.credentials.tokens import TokenRotation, without_tokens


class World:
    """The Secret, the clock, and configurations that take the current token after each look unless `stuck`."""

    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.stored, self.rotation_requested = {}, False
        self.published, self.stuck, self.confirms = "", False, True
        self.new_leader()
        self.after(seconds=0)

    def new_leader(self):
        self.tokens = TokenRotation(
            self, timedelta(hours=1), lambda it: it == self.published, lambda: self.now, self.confirm
        )

    def confirm(self, token):
        return self.confirms

    @property
    def data(self):
        return dict(self.stored)

    def save(self, data, *, rotated=True):
        self.stored, self.rotation_requested = dict(data), self.rotation_requested and not rotated

    def after(self, **time):
        self.now += timedelta(**time)
        self.tokens.reconcile()
        if not self.stuck:
            self.published = self.tokens.current
        assert self.published.encode() in self.stored.values()
        return self


def test_a_token_is_handed_out_a_rotation_early_and_retired_soon_after_its_last_use():
    world = World()
    first = world.data

    assert world.after(minutes=59).data == first
    second = world.after(minutes=1).data
    assert (second["previous"], second["current"]) == (first["current"], first["next"])
    assert first["current"] not in world.after(seconds=10).data.values()


def test_a_token_stays_valid_while_any_configuration_carries_it():
    world = World()
    first, world.stuck = world.data, True

    assert world.after(hours=1).after(hours=5).after(hours=5).data["previous"] == first["current"]


@pytest.mark.parametrize(
    "cause",
    [World.new_leader, lambda it: it.tokens.note_exposure(), lambda it: setattr(it, "rotation_requested", True)],
)
def test_a_new_leader_an_outage_or_a_request_rotates_it_once(cause):
    world = World()
    first = world.data

    cause(world)

    assert world.after(seconds=1).after(seconds=10).after(seconds=10).data["current"] == first["next"]


def test_a_request_during_a_rotation_is_not_lost():
    world = World().after(hours=1)
    coming, world.rotation_requested = world.data["next"], True

    assert world.after(seconds=10).after(seconds=1).data["current"] == coming


@pytest.mark.parametrize("damage", [{}, {"current": b"guessable", "next": b""}])
def test_a_damaged_secret_gets_its_tokens_back(damage):
    world = World()
    good, world.stored = world.data, damage

    assert world.after(seconds=1).data == good


def test_a_token_is_taken_out_of_an_error():
    token = World().published

    assert without_tokens(f'Post "https://h/gate/{token}/shop": EOF') == 'Post "https://h/gate/.../shop": EOF'


def test_the_previous_token_stays_until_the_configurations_have_been_written_once_more():
    world = World().after(hours=1)
    world.confirms = False

    assert "previous" in world.after(seconds=0).after(minutes=1).data
    world.confirms = True
    assert "previous" not in world.after(seconds=2).data
