"""The syntax tree of a compiled expression, from its serialized `cel.expr.CheckedExpr` or `ParsedExpr`.

The evaluator offers its tree in no other form and ships no message classes, so the few fields needed are read here.
Their numbers are fixed by https://github.com/google/cel-spec/blob/master/proto/cel/expr/syntax.proto
"""

from collections.abc import Iterator
from dataclasses import dataclass

LIST, MAP = "[]", "{}"
"""The arguments of a MAP are its keys and values, in turn."""

_Message = dict[int, list[bytes]]
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


@dataclass(frozen=True, slots=True)
class Constant:
    text: str | None
    """Set for a string."""
    is_null: bool
    size: int
    """In bytes, as serialized."""


@dataclass(frozen=True, slots=True)
class Identifier:
    name: str


@dataclass(frozen=True, slots=True)
class Select:
    operand: "Node"
    field: str
    is_presence_test: bool


@dataclass(frozen=True, slots=True)
class Call:
    """A function or an operator, with its receiver as the first argument. A literal is a call of LIST or MAP."""

    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Comprehension:
    """What every macro expands to: a loop that folds `iterated` into `accumulator`."""

    iterated: "Node"
    index: str
    """Empty unless the macro has two variables."""
    element: str
    accumulator: str
    initial: "Node"
    condition: "Node"
    step: "Node"
    result: "Node"

    @property
    def is_binding(self) -> bool:
        """Whether it loops over nothing, only to give `initial` a name in `result`, as `cel.bind` does."""
        return self.iterated == Call(LIST, ())

    @property
    def parts(self) -> tuple[tuple["Node", set[str]], ...]:
        """Each part but `iterated`, with the local names that it sees."""
        in_loop = {self.accumulator, self.index, self.element}
        return (self.initial, set()), (self.condition, in_loop), (self.step, in_loop), (self.result, {self.accumulator})


Node = Constant | Identifier | Select | Call | Comprehension


def decode(serialized: bytes) -> Node:
    wrapper = _fields(serialized)  # a google.protobuf.Any
    type_url, message = _text(wrapper, 1), _fields(wrapper[2][0])
    (root,) = message[4 if type_url.endswith("CheckedExpr") else 2]  # its field `expr`
    return _node(root)


def walk(node: Node) -> Iterator[Node]:
    yield node
    match node:
        case Select(operand):
            yield from walk(operand)
        case Call(_, arguments):
            for argument in arguments:
                yield from walk(argument)
        case Comprehension(iterated):
            yield from walk(iterated)
            for part, _ in node.parts:
                yield from walk(part)


def _node(data: bytes) -> Node:
    match _fields(data):
        case {3: [constant]}:
            body = _fields(constant)
            return Constant(_text(body, 6) if 6 in body else None, is_null=1 in body, size=len(constant))
        case {4: [identifier]}:
            return Identifier(_text(_fields(identifier), 1))
        case {5: [select]}:
            body = _fields(select)
            return Select(_node(body[1][0]), _text(body, 2), is_presence_test=3 in body)
        case {6: [call]}:
            body = _fields(call)
            return Call(_text(body, 2), _nodes(body, 1, 3))
        case {7: [list_literal]}:
            return Call(LIST, _nodes(_fields(list_literal), 1))
        case {8: [map_literal]}:
            entries = _fields(map_literal).get(2, [])
            return Call(MAP, tuple(node for entry in entries for node in _nodes(_fields(entry), 3, 4)))
        case {9: [comprehension]}:
            return _comprehension(_fields(comprehension))
    raise ValueError("unknown kind of CEL expression")


def _comprehension(body: _Message) -> Comprehension:
    iterated, initial, condition, step, result = _nodes(body, 2, 4, 5, 6, 7)
    first, second = _text(body, 1), _text(body, 8)
    return Comprehension(
        iterated=iterated,
        index=first if second else "",
        element=second or first,
        accumulator=_text(body, 3),
        initial=initial,
        condition=condition,
        step=step,
        result=result,
    )


def _nodes(body: _Message, *numbers: int) -> tuple[Node, ...]:
    return tuple(_node(data) for number in numbers for data in body.get(number, []))


def _text(body: _Message, number: int) -> str:
    return body.get(number, [b""])[0].decode(errors="replace")


def _fields(data: bytes) -> _Message:
    """A protobuf message's fields by number. A varint's value is dropped: it is enough to know that it was set."""
    fields: _Message = {}
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            width, at = 0, _varint(data, at)[1]
        elif wire_type == _LENGTH_DELIMITED:
            width, at = _varint(data, at)
        else:
            width = _FIXED_WIDTHS[wire_type]
        fields.setdefault(number, []).append(data[at : at + width])
        at += width
    return fields


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where the next one begins."""
    value = shift = 0
    while (byte := data[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
