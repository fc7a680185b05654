"""Making text from logs, scripts and objects fit to show."""

import re
from collections.abc import Iterable, Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = " [...] "


def printable(text: str) -> str:
    """Without anything that a terminal would obey. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", _ESCAPE_SEQUENCE.sub("", text))


def format_path(path: Iterable[str | int]) -> str:
    """As Kubernetes names a field: `spec.containers[0].image`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def shorten(text: str, length: int) -> str:
    """Cuts from the middle: the start says what failed, and the end of a log says why."""
    text = printable(text)
    if len(text) <= length:
        return text
    if length <= len(_GAP):
        return text[:length]
    head = (length - len(_GAP)) // 2
    return text[:head] + _GAP + text[head + len(_GAP) - length :]


def first_lines(items: Sequence[object], limit: int) -> list[str]:
    """The first few, and a last line that counts the rest."""
    rest = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return [*map(str, items[:limit]), *rest]


def first_names(items: Sequence[object], limit: int) -> str:
    """Such as `a, b and 3 more`."""
    lines = first_lines(items, limit)
    return " ".join([", ".join(lines[:limit]), *lines[limit:]])
