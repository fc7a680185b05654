"""Argo CD's health scripts, and which of them applies to a kind."""

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from webhook.languages.errors import CompileError, EvaluationError
from webhook.languages.health.sources import Entry, entries_in
from webhook.languages.lua import Script
from webhook.meta.documents import DocumentError

_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


class Library:
    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        # The sort is stable, so among equals the earlier path wins.
        self._entries = sorted(entries, key=_precedence)
        self._chosen: dict[str, Entry | None] = {}
        self._compiled: dict[Entry, Script | str] = {}

    @classmethod
    def load(cls, paths: Sequence[Path]) -> Self:
        """Raises DocumentError for a path that cannot be read, and its subclass LibraryError if it is no library."""
        return cls([entry for path in paths for entry in entries_in(path)])

    def covers(self, group: str, kind: str) -> bool:
        return self._entry_for(group, kind) is not None

    def script_for(self, group: str, kind: str) -> Script | None:
        """Raises EvaluationError if that script is broken: the next rule in line might call the object Healthy."""
        entry = self._entry_for(group, kind)
        if entry is None:
            return None
        if entry not in self._compiled:
            self._compiled[entry] = _compile(entry)
        script = self._compiled[entry]
        if isinstance(script, str):
            raise EvaluationError(script)
        return script

    def _entry_for(self, group: str, kind: str) -> Entry | None:
        key = f"{group}/{kind}" if group else kind
        if key not in self._chosen:
            self._chosen[key] = next((entry for entry in self._entries if _matches(entry, key)), None)
        return self._chosen[key]


def _compile(entry: Entry) -> Script | str:
    """The script, or why there is none."""
    try:
        return Script(entry.read())
    except DocumentError as error:
        return f"the health script cannot be read: {error}"
    except CompileError as error:
        return f"the health script {entry.origin} does not compile: {error}"


def _is_pattern(entry: Entry) -> bool:
    return any(character in entry.key for character in ("*?[{" if entry.configured else "_"))


def _precedence(entry: Entry) -> tuple[bool, bool, int, str]:
    # Argo CD picks at random between globs that match. Here the one with the most literal characters wins.
    spelled_out = len(entry.key.replace("*", "")) if entry.configured else 0
    return not entry.configured, _is_pattern(entry), -spelled_out, entry.key


def _matches(entry: Entry, key: str) -> bool:
    if not _is_pattern(entry):
        return entry.key == key
    if entry.configured:
        return _matches_glob(entry.key, key)
    return re.fullmatch("[^/]*".join(map(re.escape, entry.key.split("_"))), key) is not None


def _matches_glob(glob: str, key: str) -> bool:
    choice = _ALTERNATIVES.search(glob)
    if choice is None:
        return fnmatch.fnmatchcase(key, glob)
    before, after = glob[: choice.start()], glob[choice.end() :]
    return any(_matches_glob(before + option + after, key) for option in choice[1].split(","))
