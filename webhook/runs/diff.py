"""What a request changes, for whoever is asked to approve it.

It goes field by field and not line by line, so each line makes sense alone, and the work is linear in the object.
Values are written as JSON in ASCII, so none can pass for another line, or hide a character.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from webhook.checks.redaction import is_secret, without_manifest_copies
from webhook.meta.objects import Json
from webhook.policy.request import Request
from webhook.policy.revision import Revisions

MAX_DIFF_LENGTH = 32 * 1024
_MAX_LINE_LENGTH = 2048
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_SECRET_FIELDS = ("data", "stringData")
_ABSENT: Any = object()


def diff_of(request: Request, revisions: Revisions) -> str:
    """Only what is in the revision, because nothing else is approved. It says so if it leaves anything out."""
    new = None if request.operation == "DELETE" else request.target
    before, after = (revisions.content(without_manifest_copies(obj)) if obj else {} for obj in (request.stored, new))
    lines, room, cut = [], MAX_DIFF_LENGTH, False
    for line in _lines(before, after, secret=is_secret(request.target)):
        if len(line) > _MAX_LINE_LENGTH:
            line, cut = f"{line[:_MAX_LINE_LENGTH]} [...]", True  # noqa: PLW2901
        if (room := room - len(line) - 1) < 0:
            cut = True
            break
        lines.append(line)
    if cut:
        lines.insert(0, "! This is not the whole change, which is too long to show.")
    return "\n".join(lines)


def _lines(before: Json, after: Json, *, secret: bool) -> Iterator[str]:
    for key in sorted(before.keys() | after.keys()):
        old, new, path = before.get(key, _ABSENT), after.get(key, _ABSENT), _step("", key)
        yield from _keys_only(path, old, new) if secret and key in _SECRET_FIELDS else _changes(path, old, new)


def _keys_only(path: str, old: Any, new: Any) -> Iterator[str]:
    old, new = (value if isinstance(value, dict) else {} for value in (old, new))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield from (
                f"{sign} {_step(path, key)}: (hidden)" for sign, side in (("-", old), ("+", new)) if key in side
            )


def _changes(path: str, old: Any, new: Any) -> Iterator[str]:
    if _are_filled(dict, old, new):
        old, new = ({} if value is _ABSENT else value for value in (old, new))
        for key in sorted(old.keys() | new.keys()):
            yield from _changes(_step(path, key), old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif _are_filled(list, old, new):
        old, new = ([] if value is _ABSENT else value for value in (old, new))
        start, removed, added = _differing(old, new)
        for offset in range(max(len(removed), len(added))):
            pair = (side[offset] if offset < len(side) else _ABSENT for side in (removed, added))
            yield from _changes(f"{path}[{start + offset}]", *pair)
    elif _are_filled(str, old, new) and any("\n" in value for value in (old, new) if value is not _ABSENT):
        old, new = ([] if value is _ABSENT else value.split("\n") for value in (old, new))
        start, removed, added = _differing(old, new)
        for sign, rows in (("-", removed), ("+", added)):
            yield from (f"{sign} {path}, line {at}: {json.dumps(row)}" for at, row in enumerate(rows, start + 1))
    elif not _same(old, new):
        sides = (("-", old), ("+", new))
        yield from (f"{sign} {path}: {json.dumps(value)}" for sign, value in sides if value is not _ABSENT)


def _are_filled(kind: type, old: Any, new: Any) -> bool:
    """An empty one is shown whole, because adding `{}` can mean something."""
    return all(value is _ABSENT or (isinstance(value, kind) and value) for value in (old, new))


def _differing(old: Sequence[Any], new: Sequence[Any]) -> tuple[int, Sequence[Any], Sequence[Any]]:
    """Where two lists start to differ, and each without the start and the end that they share."""
    most = min(len(old), len(new))
    start = next((at for at in range(most) if not _same(old[at], new[at])), most)
    end = next((at for at in range(most - start) if not _same(old[-1 - at], new[-1 - at])), most - start)
    return start, old[start : len(old) - end], new[start : len(new) - end]


def _same(old: Any, new: Any) -> bool:
    """In Python, true equals 1."""
    return bool(old == new) and json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)


def _step(path: str, key: str) -> str:
    return f"{path}.{key}".removeprefix(".") if _PLAIN_KEY.fullmatch(key) else f"{path}[{json.dumps(key)}]"
