"""Argo CD's `health_test.yaml`, read as leniently and compared as strictly as Argo CD does."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from webhook.languages.errors import EvaluationError
from webhook.languages.health import Health, HealthRules, Library, LibraryError
from webhook.languages.health.sources import Entry, entries_in
from webhook.languages.lua import LuaPool
from webhook.meta import documents
from webhook.meta.clock import system_clock
from webhook.meta.documents import DocumentError
from webhook.meta.objects import Json, kind_of
from webhook.offline.files import BAD_INPUT, InputError, beside
from webhook.offline.testing.results import CaseResult, Difference

_ROOT = "resource_customizations"
_CONTENT = re.compile(r"^(?!---|%)[ \t]*[^\s#]", re.MULTILINE)
_SEPARATOR = re.compile(r"^---(?:\s|$)", re.MULTILINE)


def is_health_test(value: object) -> bool:
    return _field(value, "tests") is not None and _field(value, "kind") is None


class HealthTests:
    def __init__(self, libraries: Sequence[Path], lua: LuaPool) -> None:
        self._configured = [entry for path in libraries for entry in entries_in(path)]
        self._lua = lua
        self._trees: dict[Path | None, Library] = {}

    def run(self, test: documents.Document, given: Path) -> Iterator[CaseResult]:
        """`given` is the path under which the file was found. Raises DocumentError if it has no list of tests."""
        cases = _field(test.value, "tests")
        if not isinstance(cases, list):
            raise DocumentError(test.source, test.line_of(()), "tests: must be a list of inputPath and healthStatus")
        key = next(key for key in test.value if key.lower() == "tests")
        folder = Path(test.source).parent
        libraries = self._libraries(folder.absolute(), given)
        for index, case in enumerate(cases):
            name, started = _field(case, "inputPath"), time.perf_counter()
            differences, error = [], ""
            try:
                if not name or not isinstance(name, str):
                    raise InputError("inputPath is required")
                differences = self._judge(_fixture(beside(test.source, name.lstrip("/"))), case, libraries)
            except (*BAD_INPUT, EvaluationError) as cause:
                error = str(cause)
            line, seconds = test.line_of((key, index)), time.perf_counter() - started
            title = str(name or f"case {index + 1}")
            yield CaseResult(test.source, line, title, differences=differences, error=error, seconds=seconds)

    def _judge(self, obj: Json, case: object, libraries: Sequence[Library]) -> list[Difference]:
        # Argo CD's tests go straight to the script, so a deletionTimestamp or a stale generation does not pre-empt it.
        library = next((library for library in libraries if library.covers(*kind_of(obj))), Library())
        actual = HealthRules(library, self._lua).assess(obj, system_clock())
        wanted = _field(case, "healthStatus")
        expected = Health(_text(_field(wanted, "status")), _text(_field(wanted, "message")))
        pairs = (("status", expected.status, actual.status), ("message", expected.message, actual.message))
        return [Difference(field, _quote(want), _quote(got)) for field, want, got in pairs if want != got]

    def _libraries(self, folder: Path, given: Path) -> list[Library]:
        """Where to look for a fixture's script, best first. The scripts under test come before `--library`."""
        folder = folder.resolve()
        if root := next((parent for parent in folder.parents[:2] if parent.name == _ROOT), None):
            return [self._tree(root), self._tree(None)]
        # Outside Argo CD's layout, folders need not be named after kinds: the script beside the tests is meant.
        above = [parent for parent in folder.parents[1:2] if parent.is_relative_to(given.resolve())]
        script = folder / "health.lua"
        own = [Entry("*", True, str(script), partial(documents.read_text, script))] if script.exists() else []
        return [*map(self._tree, above), Library(own), self._tree(None)]

    def _tree(self, root: Path | None) -> Library:
        if root not in self._trees:
            try:
                self._trees[root] = Library(self._configured if root is None else entries_in(root))
            except LibraryError:
                self._trees[root] = Library()  # tests with no script are tests of the built-in rules
        return self._trees[root]


def _fixture(path: Path) -> Json:
    """The first document. Argo CD never parses what follows it, so that need not be valid."""
    text = documents.read_text(path)
    if (content := _CONTENT.search(text)) and (separator := _SEPARATOR.search(text, content.end())):
        text = text[: separator.start()]
    found = documents.parse(text.encode(), str(path), allow_duplicate_keys=True)
    if not found or not isinstance(found[0].value, dict):
        raise DocumentError(str(path), None, "holds no Kubernetes object")
    return found[0].value


def _field(value: object, name: str) -> Any:
    """As Go reads JSON: in any case, and the last one wins."""
    entries = reversed(value.items()) if isinstance(value, dict) else ()
    return next((entry for key, entry in entries if key.lower() == name.lower()), None)


def _text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
