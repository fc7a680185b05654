"""`find` and `findAll`, on RE2, as the evaluator's own `matches` is."""

import itertools
import math
from collections.abc import Iterator

from webhook.languages.cel.library.function import Function
from webhook.languages.regex import compile_regex


def functions() -> Iterator[Function]:
    yield Function("find", ("string", "string"), "string", lambda text, pattern: next(_matches(text, pattern), ""))
    yield Function("findAll", ("string", "string"), "list", _find_all)
    yield Function("findAll", ("string", "string", "int"), "list", _find_all)


def instructions(pattern: str) -> float:
    """The size of the compiled pattern. A search costs at most this much for each byte."""
    try:
        return int(compile_regex(pattern).programsize)
    except ValueError:
        return math.inf


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    return list(itertools.islice(_matches(text, pattern), None if limit < 0 else limit))


def _matches(text: str, pattern: str) -> Iterator[str]:
    if "\0" in text:  # the evaluator would cut a match short there
        raise ValueError("this text cannot be searched")
    previous_end = -1
    for match in compile_regex(pattern).finditer(text):
        start, end = match.span()
        if start < end or start != previous_end:  # Go skips an empty match that touches the one before it
            yield match[0]
        previous_end = end
