"""The manual says only what is so. Its commands are run in tests/cluster/test_docs.py."""

import re
import shlex

import pytest
import typer

from hack import ROOT
from tests.manual import PAGES, blocks, commands_in
from webhook.api.policy import CHECK_LISTS
from webhook.api.waiver import GateWaiver
from webhook.cli import build_app
from webhook.meta import documents
from webhook.policy.compiled import Policy

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def as_policy(value):
    """A whole policy, or one made around a fragment of its spec or a list of checks."""
    if isinstance(value, list) and value and all(isinstance(each, dict) and "name" in each for each in value):
        value = {"preDeployChecks": value}
    if not isinstance(value, dict) or value.get("kind") == "GatePolicy":
        return value if isinstance(value, dict) else None
    if not value.keys() & CHECK_LISTS.values():
        return None
    spec = {"match": {"resources": [{"kind": "ConfigMap"}]}, **value}
    return {"apiVersion": "holdfast.dev/v1alpha1", "kind": "GatePolicy", "metadata": {"name": "doc"}, "spec": spec}


def test_all_yaml_loads_and_every_policy_and_waiver_is_valid():
    found = [
        (page, each.value)
        for page in PAGES
        for text in blocks(page, "yaml")
        for each in documents.parse(text.encode(), page.name)
    ]
    policies = [(page, policy) for page, value in found if (policy := as_policy(value))]
    waivers = [value for _, value in found if isinstance(value, dict) and value.get("kind") == "GateWaiver"]
    library = [
        each.value
        for path in (ROOT / "deploy" / "templates").glob("*.yaml")
        for each in documents.parse(path.read_bytes(), path.name)
    ]
    objects = [value for value in (*library, *(value for _, value in found)) if isinstance(value, dict)]
    templates = {value["metadata"]["name"]: value for value in objects if value.get("kind") == "GateTemplate"}
    compiled = [(page, Policy(policy, find_template=templates.get)) for page, policy in policies]

    assert len(policies) > 5
    assert [(page.name, str(problem)) for page, policy in compiled for problem in policy.problems] == []
    assert [GateWaiver.model_validate(waiver) for waiver in waivers]


@each_page
def test_every_link_leads_somewhere(page):
    for link in re.findall(
        r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    ):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings], link


@each_page
def test_every_holdfast_command_and_flag_exists(page):
    known = typer.main.get_command(build_app()).commands
    quoted = re.findall(r"`((?:kubectl )?holdfast [a-z][^`\n]*)`", page.read_text())
    for line in (*commands_in(page), *quoted):
        if called := re.match(r"(?:kubectl )?holdfast ([a-z]+)([^|;&]*)", line):
            assert called[1] in known, line
            flags = {flag for parameter in known[called[1]].params for flag in parameter.opts} | {"--help"}
            used = {word.partition("=")[0].strip("[]") for word in shlex.split(called[2], comments=True)}
            assert {word for word in used if re.fullmatch(r"--?[a-z][-a-z]*", word)} <= flags, line


def test_every_message_to_look_up_is_one_that_holdfast_gives():
    source = " ".join(path.read_text() for path in (ROOT / "webhook").rglob("*.py"))
    phrases = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/operating/troubleshooting.md").read_text(), re.MULTILINE)

    assert len(phrases) > 20
    assert [phrase for phrase in phrases if phrase.rstrip(":") not in source] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    pages = [page.relative_to(index.parent) for page in index.parent.rglob("*.md") if page != index]
    assert [page for page in pages if f"]({page})" not in index.read_text()] == []
