"""Text with `$[[ CEL ]]` slots."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.languages.cel.expression import Expression, Placed
from webhook.languages.cel.printing import bounded_json, scalar_text, truncate, type_name
from webhook.languages.cel.scope import ALL, QUOTED
from webhook.languages.errors import CompileError, EvaluationError
from webhook.languages.pruning import FieldPath

MAX_SLOTS = 100
MAX_FILLED_LENGTH = 65_536

_OPEN, _CLOSE = "$[[", "]]"
_MAX_LABEL_LENGTH = 80
# As much of CEL's grammar as it takes to tell which brackets count.
_TOKEN = re.compile(QUOTED + r"""| [\[\]'"]""", re.VERBOSE | re.DOTALL)


def has_template(text: str) -> bool:
    return _OPEN in text


@dataclass(frozen=True, slots=True)
class Slot:
    expression: Expression
    line: int

    def __str__(self) -> str:
        source = truncate(" ".join(self.expression.source.split()), _MAX_LABEL_LENGTH)
        return f"{_OPEN} {source} {_CLOSE}"


class Template:
    """Raises CompileError. A literal `$[[` is written `$[[ '$[[' ]]`, since what is filled in is never scanned."""

    def __init__(self, text: str, names: Collection[str] = ALL) -> None:
        self.text = text
        # Each slot stands between two literals, which may be empty.
        self._literals, self._slots = _split(text, names)
        self.is_literal = not self._slots
        self.reads: frozenset[FieldPath] = frozenset(path for slot in self._slots for path in slot.expression.reads)
        self.expressions = [Placed(slot.expression, line=slot.line) for slot in self._slots]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"

    @property
    def literals(self) -> list[str]:
        """The texts before, between and after its expressions."""
        return self._literals.copy()

    def fill(self, variables: Mapping[str, Any], *, allow_empty: bool = True, lenient: bool = False) -> str:
        """Raises EvaluationError. `lenient`, for messages, prints null, lists and maps as JSON."""
        parts = [self._literals[0]]
        for index, slot in enumerate(self._slots):
            try:
                text = _text_of(slot.expression.evaluate(variables), allow_empty, lenient)
                parts += self._escape(index, text), self._literals[index + 1]
            except EvaluationError as error:
                raise error.within(str(slot)) from None
        return "".join(parts)

    def _escape(self, index: int, text: str) -> str:
        """`text`, escaped for slot number `index`. Subclasses know the language around it."""
        return text


def _text_of(value: Any, allow_empty: bool, lenient: bool) -> str:
    text = scalar_text(value)
    if text is None:
        if not lenient:
            raise EvaluationError(f"the result is {type_name(value)}, which cannot be filled in as text")
        text = bounded_json(value)
    if not text and not allow_empty:
        raise EvaluationError("the result is empty")
    if len(text) > MAX_FILLED_LENGTH:
        raise EvaluationError(f"the result is longer than {MAX_FILLED_LENGTH:,} characters")
    return text


def _split(text: str, names: Collection[str]) -> tuple[list[str], list[Slot]]:
    literals: list[str] = []
    slots: list[Slot] = []
    at = 0
    while (start := text.find(_OPEN, at)) >= 0:
        line = text.count("\n", 0, start) + 1
        if len(slots) == MAX_SLOTS:
            raise CompileError(f"one string may hold at most {MAX_SLOTS} {_OPEN} {_CLOSE} parts", line)
        literals.append(text[at:start])
        start += len(_OPEN)
        end = _find_close(text, start, line)
        try:
            slots.append(Slot(Expression(text[start:end], names), line))
        except CompileError as error:
            raise CompileError(str(error), line + (error.line or 1) - 1) from None
        at = end + len(_CLOSE)
    return [*literals, text[at:]], slots


def _find_close(text: str, start: int, line: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        match token[0]:
            case "[":
                depth += 1
            case "]" if depth:
                depth -= 1
            case "]" if text.startswith(_CLOSE, token.start()):
                return token.start()
            case "'" | '"':
                raise CompileError(f"a string inside {_OPEN} {_CLOSE} is not closed", line)
    raise CompileError(
        f"{_OPEN} is not closed by {_CLOSE}; for the text itself, write {_OPEN} '{_OPEN}' {_CLOSE}", line
    )
