"""In this folder Holdfast runs with teams on and with a record, whose URL and key are in a Secret."""

from contextlib import closing

import pytest

from tests.cluster.record.support import RECORD_KEY, RECORD_PATH, put_secret
from tests.cluster.support.people import person  # noqa: F401
from tests.cluster.support.teams import team  # noqa: F401
from tests.receiver import Receiver
from webhook.api import names


@pytest.fixture(scope="package")
def _sink(cluster):
    with closing(Receiver()) as server:
        yield server


@pytest.fixture
def sink(_sink, holdfast):
    """The record. It also has the events of earlier tests."""
    return _sink


@pytest.fixture
def receiver(cluster):
    with closing(Receiver()) as server:
        yield server


@pytest.fixture
def teams(_holdfast_processes, _sink):
    with _holdfast_processes.for_one_test("--teams", "--allow-host=127.0.0.1", "--record-secret=record") as processes:
        put_secret(processes, names.SYSTEM_NAMESPACE, "record", url=_sink.url + RECORD_PATH, hmacKey=RECORD_KEY)
        yield processes
        logs = processes.webhook.log + processes.controller.log
        assert RECORD_PATH not in logs
        assert RECORD_KEY not in logs


@pytest.fixture
def holdfast(teams):
    return teams
