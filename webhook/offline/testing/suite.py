"""Finding test files, and running each in its own format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from webhook.languages.health import HealthRules, Library
from webhook.languages.lua import LuaPool
from webhook.meta import documents
from webhook.meta.documents import DocumentError
from webhook.meta.objects import dig
from webhook.offline.files import BAD_INPUT, TEST, InputError, files_in, located, misspelling
from webhook.offline.testing.argo import HealthTests, is_health_test
from webhook.offline.testing.gate_tests import GateTestFile
from webhook.offline.testing.results import CaseResult

_LOOKS_LIKE_OURS = re.compile(r"holdfast|gatetest|^cases:", re.IGNORECASE | re.MULTILINE)


@dataclass
class Suite:
    results: list[CaseResult] = field(default_factory=list)
    unusable: bool = False
    """A test file could not be read. It counts as one failed case, and the other files still run."""

    @property
    def failed(self) -> int:
        return sum(not result.passed for result in self.results)

    @property
    def passed(self) -> int:
        return len(self.results) - self.failed


def run_tests(paths: Sequence[Path], libraries: Sequence[Path]) -> Suite:
    suite, seen = Suite(), set()
    with LuaPool(1) as lua:
        runner = _Runner(libraries, lua)
        for given in paths:
            files = list(files_in(given))
            for file in files:
                named = file == given
                if not (named or file.stem.lower().endswith("_test")) or (absolute := file.absolute()) in seen:
                    continue
                try:
                    results = list(runner.run(file, given))
                except BAD_INPUT as error:
                    line = getattr(error, "line", None) or 1
                    results, suite.unusable = [CaseResult(str(file), line, "the file", error=str(error))], True
                suite.results += results
                if results:
                    seen.add(absolute)
            if not any(file.absolute() in seen for file in files):
                raise InputError(f"found no test in {given}: expected a GateTest in *_test.yaml, or a health_test.yaml")
    return suite


class _Runner:
    def __init__(self, libraries: Sequence[Path], lua: LuaPool) -> None:
        self._lua = lua
        self._health = HealthRules(Library.load(libraries), lua)
        self._health_tests = HealthTests(libraries, lua)

    def run(self, file: Path, given: Path) -> Iterator[CaseResult]:
        is_argo = file.stem.lower() == "health_test"
        # Other tools name their tests this way too, Argo CD's resource actions among them, and those need not parse.
        if not (is_argo or file == given or _LOOKS_LIKE_OURS.search(documents.read_text(file))):
            return
        found = documents.read(file, allow_duplicate_keys=is_argo)
        for document in found:
            if problem := misspelling(document):
                raise located(document, problem)
        if tests := [document for document in found if dig(document.value, "kind") == TEST]:
            for test in tests:
                yield from GateTestFile(test, self._lua, self._health).run()
        elif found and (is_argo or (file == given and is_health_test(found[0].value))):
            yield from self._health_tests.run(found[0], given)
        elif stray := next((doc for doc in found if isinstance(doc.value, dict) and "cases" in doc.value), None):
            raise DocumentError(stray.source, stray.line_of(()), "a test needs its apiVersion, and kind: GateTest")
