"""`test_some_name` follows `docs/guides/some-name.md`, with Holdfast started as the first guide starts it."""

import pytest

from hack import ROOT
from tests.cluster.guides.guide import Guide


@pytest.fixture
def holdfast(_holdfast_processes):
    with _holdfast_processes.for_one_test("--teams") as processes:
        yield processes


@pytest.fixture
def guide(request, holdfast, tmp_path):
    name = request.node.name.removeprefix("test_").replace("_", "-")
    return Guide(ROOT / "docs" / "guides" / f"{name}.md", tmp_path)
