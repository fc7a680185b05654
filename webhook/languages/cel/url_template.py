"""A template for a URL, in which what is filled in cannot change the server or the shape of the path and query."""

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import quote, unquote

from webhook.languages.cel.scope import ALL
from webhook.languages.cel.template import Template
from webhook.languages.errors import CompileError, EvaluationError

MAX_LENGTH = 8000
"""What RFC 9110 asks every server to take. One that hung up on a longer URL would seem to be down."""

_ORIGIN = re.compile(r"[^/?#]*(?://[^/?#\\]*)?")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
# Many servers decode a path before they resolve it, and some take a backslash for a slash or drop what follows a `;`.
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|\Z)")
_SAFE_IN_LITERALS = "%/?:@!$&'()*+,;=[]"


def origin_of(url: str) -> str:
    """Up to the path or the query. It is all of `url` if neither has begun."""
    found = _ORIGIN.match(url)
    return found[0] if found else ""


class UrlTemplate(Template):
    """`fill` gives the path and the query. `origin` is the literal text before them."""

    def __init__(self, text: str, names: Collection[str] = ALL) -> None:
        super().__init__(text.strip(), names)
        first = self._literals[0]
        self.origin = origin_of(first)
        if self._slots and self.origin == first:
            raise CompileError("the scheme, host and port must be literal; $[[ ]] goes only in the path and the query")
        rest = first.removeprefix(self.origin)
        self._literals[0] = rest if rest.startswith("/") else f"/{rest}"
        if any("#" in literal or "\\" in literal for literal in self._literals):
            raise CompileError("cannot hold # or \\; for the characters themselves, write %23 and %5C")
        if any(map(_BAD_ESCAPE.search, self._literals)):
            raise CompileError("has a % without two hex digits after it; for the character itself, write %25")
        self._literals = [quote(literal, _SAFE_IN_LITERALS, errors="replace") for literal in self._literals]
        if _leaves_its_path("x".join(self._literals)):  # with a harmless value in each slot
            raise CompileError("cannot have . or .. as a part of its path")
        self._slots_in_path = next((at for at, part in enumerate(self._literals) if "?" in part), len(self._slots))

    def fill(self, variables: Mapping[str, Any], *, allow_empty: bool = True, lenient: bool = False) -> str:
        target = super().fill(variables, allow_empty=allow_empty, lenient=lenient)
        if _leaves_its_path(target):
            raise EvaluationError("what is filled in would make . or .. a part of the path")
        if len(self.origin) + len(target) > MAX_LENGTH:
            raise EvaluationError(f"it is longer than {MAX_LENGTH:,} characters once it is filled in")
        return target

    def _escape(self, index: int, text: str) -> str:
        if not text and index < self._slots_in_path:
            raise EvaluationError("the result is empty, which would leave out a part of the path")
        return quote(text, safe="")


def _leaves_its_path(target: str) -> bool:
    return bool(_DOT_SEGMENT.search(unquote(target.partition("?")[0])))
