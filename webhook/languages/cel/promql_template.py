"""A template for a PromQL query, in which what is filled in cannot change the query's structure."""

import re
from collections.abc import Callable, Collection
from functools import partial

from webhook.languages.cel.scope import ALL
from webhook.languages.cel.template import Slot, Template
from webhook.languages.errors import CompileError, EvaluationError

_Escape = Callable[[str], str]

# Stands for each slot while the query is read. No valid text has a lone surrogate.
_SLOT = "\ud800"
_TOKEN = re.compile(
    r"""(?P<string>"(?:\\.|[^\\"])*+"?|'(?:\\.|[^\\'])*+'?)|(?P<raw>`[^`]*`?)|(?P<comment>\#[^\r\n]*)|[=!]~|\S""",
    re.DOTALL,
)
_STRING_ESCAPE = re.compile(r"""\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{3}|[abfnrtv\\'"])""")
# The parts of a regular expression in which quoted text would not stand for itself.
_REGEX_SYNTAX = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*|\\x..|\\[pP].|\\[0-7]{1,2}\ud800|\\."
    r"|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*|\{[0-9,]*\ud800|\(\?[^:)>]*",
    re.DOTALL,
)
_REGEX_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ufffd]")  # Prometheus takes a bare U+FFFD for broken UTF-8

_NUMBER = r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_DURATION = r"-?(?:[0-9]+(?:ms|[smhdwy]))+"
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_:]*"
_BARE = re.compile(f"{_NUMBER}|{_DURATION}|{_IDENTIFIER}")
_WORD_CHARACTER = re.compile(r"[A-Za-z0-9_:.\ud800]")
_KEYWORDS = frozenset(
    {"and", "or", "unless", "atan2", "bool", "offset", "inf", "nan"}
    | {"by", "without", "on", "ignoring", "group_left", "group_right"}
)


class PromQLTemplate(Template):
    """Each slot is escaped for the place where it stands: a string, a matcher's regular expression, or neither."""

    def __init__(self, text: str, names: Collection[str] = ALL) -> None:
        super().__init__(text, names)
        if _SLOT in text:
            raise CompileError("the query contains invalid Unicode")
        self._escapes = _choose_escapes(_SLOT.join(self._literals), self._slots)

    def _escape(self, index: int, text: str) -> str:
        return self._escapes[index](text)


def _choose_escapes(query: str, slots: list[Slot]) -> list[_Escape]:
    escapes: list[_Escape] = []
    previous = ""
    for token in _TOKEN.finditer(query):
        if count := token[0].count(_SLOT):
            try:
                escapes += [_escape_for(token, is_regex=previous in ("=~", "!~"))] * count
            except ValueError as place:
                slot = slots[len(escapes)]
                raise CompileError(f"{slot} cannot be filled in safely inside {place}", slot.line) from None
        if token.lastgroup != "comment":
            previous = token[0]
    return escapes


def _escape_for(token: re.Match[str], is_regex: bool) -> _Escape:
    """Raises ValueError with the name of a place where no escape would do."""
    if token.lastgroup == "raw":
        raise ValueError("a backtick string; use double quotes")
    if token.lastgroup == "comment":
        raise ValueError("a comment")
    if token.lastgroup != "string":
        before = token.string[: token.start()][-1:]
        return _rest_of_word if _WORD_CHARACTER.match(before) else _bare
    if "\\" in _STRING_ESCAPE.sub("_", token[0]):
        raise ValueError("a string with an unfinished or unknown backslash escape")
    quote = token[0][0]
    if not is_regex:
        return partial(_in_string, quote)
    if any(_SLOT in part for part in _REGEX_SYNTAX.findall(_STRING_ESCAPE.sub(_unescape, token[0]))):
        raise ValueError("a regular expression's escape, character class, count or flags")
    return partial(_in_regex, quote)


def _unescape(escape: re.Match[str]) -> str:
    return escape[0].encode().decode("unicode_escape", errors="replace")


def _in_string(quote: str, text: str) -> str:
    text = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _in_regex(quote: str, text: str) -> str:
    return _in_string(quote, _REGEX_SPECIAL.sub(r"\\\g<0>", text))


def _bare(text: str) -> str:
    if not _BARE.fullmatch(text) or text.lower() in _KEYWORDS:
        raise EvaluationError(
            "outside a PromQL string, only a number, a duration or a plain identifier can be filled in"
        )
    return text


def _rest_of_word(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]+", _bare(text)):
        raise EvaluationError("within a PromQL name or number, only letters, digits and _ can be filled in")
    return text
