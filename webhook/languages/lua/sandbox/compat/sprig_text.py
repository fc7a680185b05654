"""sprig's string functions. Lengths and offsets count bytes, as in Go."""

import re
from typing import Any

import orjson

from .strings import replace
from .values import Functions, as_text, encode, reserve

_WORD = re.compile(r"\d+[a-z][a-z\d]*|(?:[A-Z]+(?![a-z])|[A-Z]?[a-z]+)(?:\d++(?![a-z]))?|\d+")
_DOTS = b"..."


def _abbreviate(text: bytes, width: int, offset: int = 0) -> bytes:
    """At most `width` bytes that include `offset`, with dots for what is left out."""
    if len(text) <= width or width < (7 if offset > 0 else 4):
        return text
    room = width - len(_DOTS)
    offset = min(offset, len(text) - room)
    if offset <= len(_DOTS) + 1:
        return text[:room] + _DOTS
    return _DOTS + _abbreviate(text[offset:], room)


def _separate_words(text: str, separator: str) -> str:
    def word(match: re.Match[str]) -> str:
        touches_previous = match.start() > 0 and text[match.start() - 1].isalnum()
        return separator + match[0] if touches_previous else match[0]

    return re.sub(r"[\s_-]", separator, _WORD.sub(word, text)).lower()


def _camel_case(text: str) -> str:
    def word(match: re.Match[str]) -> str:
        joint, letters = match.groups()
        letters = letters.lower() if letters.isupper() else letters
        return (joint[:-1] if match.start() else joint) + letters[0].upper() + letters[1:]

    return re.sub(r"([\s_-]*+)([^\s_-]+)", word, text)


def _indent(width: int, text: str) -> str:
    reserve(width)
    return " " * width + replace(text, "\n", "\n" + " " * width)


def _quote(value: Any) -> bytes:
    return orjson.dumps(encode(as_text(value)).decode(errors="replace"))


def _wrap(width: int, text: bytes, line_break: bytes = b"\n", *, split_words: bool = False) -> bytes:
    width = max(width, 1)
    lines, at = [], 0
    while len(text) - at > width:
        if text[at] == ord(" "):
            at += 1
            continue
        space = text.rfind(b" ", at, at + width + 1)
        if space < 0 and split_words:
            lines.append(text[at : at + width])
            at += width
            continue
        if space < 0 and (space := text.find(b" ", at)) < 0:
            break
        lines.append(text[at:space])
        at = space + 1
    reserve(len(lines) * len(line_break))
    return (line_break or b"\n").join([*lines, text[at:]])


FUNCTIONS: Functions = {
    "abbrev": ("ib", lambda width, text: _abbreviate(text, width)),
    "abbrevboth": ("iib", lambda offset, width, text: _abbreviate(text, width, offset)),
    "camelcase": ("s", _camel_case),
    "cat": ("*", lambda *values: " ".join(as_text(value) for value in values if value is not None)),
    "indent": ("is", _indent),
    "initials": ("s", lambda text: "".join(word[0] for word in text.split())),
    "kebabcase": ("s", lambda text: _separate_words(text, "-")),
    "nindent": ("is", lambda width, text: "\n" + _indent(width, text)),
    "nospace": ("s", lambda text: "".join(text.split())),
    "plural": ("bbi", lambda one, many, count: one if count == 1 else many),
    "quote": ("l", lambda values: b" ".join(map(_quote, values))),
    "snakecase": ("s", lambda text: _separate_words(text, "_")),
    "squote": ("l", lambda values: " ".join(f"'{as_text(value)}'" for value in values)),
    "substr": ("iib", lambda start, end, text: text[max(start, 0) : max(end, 0)]),
    "swapcase": ("s", str.swapcase),
    "trunc": ("ib", lambda length, text: text[length:] if length < 0 else text[:length]),
    "untitle": ("s", lambda text: re.sub(r"(?<!\S)\S", lambda first: first[0].lower(), text)),
    "wrap": ("ib", _wrap),
    # Sveltos takes the text before the line break, the reverse of sprig's templates.
    "wrapWith": ("ibb", lambda width, text, line_break: _wrap(width, text, line_break, split_words=True)),
}
