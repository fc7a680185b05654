"""Warnings about an expression that compiles, but is unlikely to do what its author means."""

from collections.abc import Iterable, Iterator, Mapping

from webhook.languages.cel.constant_arguments import MAX_QUOTED, why_it_fails
from webhook.languages.cel.syntax import Call, Comprehension, Constant, Identifier, Node, Select
from webhook.languages.pruning import ELEMENTS, PRESENCE, FieldPath

# The fields of `request`, and of those that have a fixed set of their own.
_REQUEST_FIELDS: dict[FieldPath, tuple[str, ...]] = {
    ("request",): ("operation", "userInfo", "name", "namespace", "kind", "resource", "subResource", "dryRun"),
    ("request", "userInfo"): ("username", "uid", "groups", "extra"),
    ("request", "kind"): ("group", "version", "kind"),
    ("request", "resource"): ("group", "version", "resource"),
}
_TAKE_A_TIME_ZONE = frozenset(
    {"getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"}
    | {"getHours", "getMinutes", "getSeconds", "getMilliseconds"}
)

# What each local name is bound to. None stands for a value that is not known.
_Bindings = Mapping[str, Node | None]


def request_warnings(paths: Iterable[FieldPath]) -> Iterator[str]:
    """A field that `request` lacks reads as absent, which can skip a check in silence."""
    for path in sorted(paths):
        for depth, field in enumerate(path):
            fields = _REQUEST_FIELDS.get(path[:depth])
            if fields and field not in (*fields, PRESENCE, ELEMENTS):
                owner = ".".join(path[:depth])
                yield f"{owner}.{field[:MAX_QUOTED]} is never set; {owner} has {', '.join(fields)}"


def call_warnings(node: Node, bound: _Bindings) -> Iterator[str]:
    match node:
        case Select(operand):
            yield from call_warnings(operand, bound)
        case Call(function, arguments):
            yield from _about_call(function, [_known_value(argument, bound) for argument in arguments])
            for argument in arguments:
                yield from call_warnings(argument, bound)
        case Comprehension():
            yield from call_warnings(node.iterated, bound)
            yield from call_warnings(node.initial, bound)
            if node.is_binding:
                yield from call_warnings(node.result, {**bound, node.accumulator: _known_value(node.initial, bound)})
            else:
                # A list that a macro has built may hold optionals.
                element = None if isinstance(node.iterated, Comprehension) else Identifier(node.element)
                yield from call_warnings(node.step, {**bound, node.element: element})


def _about_call(function: str, arguments: list[Node | None]) -> Iterator[str]:
    match function, arguments:
        case "orValue" | "hasValue" | "or" | "value", [Select(_, field) | Call("_[_]", (_, Constant(str(field)))), *_]:
            name = field[:MAX_QUOTED]
            optional = f".?{name}" if isinstance(arguments[0], Select) else f"[?{name!r}]"
            yield f"{function}() on the plain field '{name}' is an error on every request; write {optional}"
        case _, [_, Constant(str(zone))] if function in _TAKE_A_TIME_ZONE:
            # No error, because this machine's time zone database may be older than the webhook's.
            if why_it_fails("timestamp(0).getHours(text)", zone):
                yield f"{zone[:MAX_QUOTED]!r} is no known time zone; write an IANA name, such as Europe/Berlin"


def _known_value(node: Node, bound: _Bindings) -> Node | None:
    """The constant or the plain field that `node` stands for. None for anything else, which may be an optional."""
    match node:
        case Constant():
            return node
        case Identifier(name):
            return bound.get(name, node)
        case Select(operand) | Call("_[_]", (operand, _)) if _known_value(operand, bound):
            return node
    return None
