"""sprig's regular expressions. A bad pattern gives nil and a message."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from webhook.languages.regex import PatternError, compile_regex

from .values import Functions, ReturnedError, reserve

_REFERENCE = re.compile(rb"\$(?:(\$)|\{(\w+)\}|(\w+))")


def _compile(pattern: bytes) -> Any:
    try:
        return compile_regex(pattern)
    except PatternError as error:
        raise ReturnedError(f"{error}: {error.problem}") from None


def _matches(pattern: bytes, text: bytes, limit: int = -1) -> Iterator[Any]:
    """Go skips an empty match that touches the one before it, and steps by whole characters."""

    def matches(regex: Any) -> Iterator[Any]:
        previous_end = -1
        for match in regex.finditer(text):
            start, end = match.span()
            inside_character = start < len(text) and text[start] & 0xC0 == 0x80
            if start < end or not (start == previous_end or inside_character):
                yield match
            previous_end = end

    return islice(matches(_compile(pattern)), None if limit < 0 else limit)


def _replace(pattern: bytes, text: bytes, replacement: Callable[[Any], bytes]) -> bytes:
    result, done = bytearray(), 0
    for match in _matches(pattern, text):
        result += text[done : match.start()] + replacement(match)
        reserve(len(result))
        done = match.end()
    return bytes(result + text[done:])


def _expand(template: bytes, match: Any) -> bytes:
    def group(reference: re.Match[bytes]) -> bytes:
        if reference[1]:
            return b"$"
        name = reference[2] or reference[3]
        index = int(name) if name.isdigit() else match.re.groupindex.get(name)
        return b"" if index is None or index > match.re.groups else match[index] or b""

    return _REFERENCE.sub(group, template)


def _split(pattern: bytes, text: bytes, limit: int) -> list[bytes]:
    matches = _matches(pattern, text)
    if limit == 0 or not text:
        return [b""] if limit and pattern else []
    parts: list[bytes] = []
    done = last_start = 0
    for match in matches:
        if len(parts) == limit - 1:
            break
        last_start = match.start()
        if match.end():
            parts.append(text[done:last_start])
        done = match.end()
    return parts if last_start == len(text) else [*parts, text[done:]]


FUNCTIONS: Functions = {
    "regexFind": ("bb", lambda pattern, text: next((match[0] for match in _matches(pattern, text)), b"")),
    "regexFindAll": ("bbi", lambda pattern, text, limit: [match[0] for match in _matches(pattern, text, limit)]),
    "regexMatch": ("bb", lambda pattern, text: _compile(pattern).search(text) is not None),
    "regexReplaceAll": ("bbb", lambda pattern, text, new: _replace(pattern, text, lambda match: _expand(new, match))),
    "regexReplaceAllLiteral": ("bbb", lambda pattern, text, new: _replace(pattern, text, lambda _: new)),
    "regexSplit": ("bbi", _split),
}
