"""The evaluator's errors, reworded for users.

Its own messages can quote the input, which may be a Secret. So only wording known to be free of data passes through.
"""

import difflib
import re
import unicodedata
from collections.abc import Collection

from webhook.languages.cel.scope import ALL
from webhook.languages.errors import CompileError, EvaluationError

OWN_ERROR = "holdfast: "
"""Marks an error from one of our own functions, which never quote their arguments."""

TOO_DEEP = "the expression is nested more than 32 levels deep"

_MAX_QUOTED = 200
_LOCATED = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '\.?([^']*)'")
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"', re.DOTALL)
_NO_OVERLOAD = re.compile(r"No matching overloads found : ([\w@.<>=!&|?+*/%\[\]-]+)(\([\w., <>]*\))?")
_NO_MEMBER_OVERLOAD = re.compile(r"No matching overloads found : (\([\w.]+\))\.(\w+)\(([\w., <>]*)\)")
_NO_DECLARED_OVERLOAD = re.compile(r"found no matching overload for '(.*)' applied to '(.*)'")

# What Kubernetes and Sveltos call our variables.
_NAMES_ELSEWHERE = {"object": "target", "oldObject": "oldTarget", "obj": "resource", "self": "resource"}
_UNLIKE_KUBERNETES = " Unlike in Kubernetes, a delete's object is 'target', and 'oldTarget' is set only on an update"
_COMMON_FUNCTIONS = (
    *("all", "exists", "exists_one", "filter", "has", "map", "size", "orValue", "hasValue", "duration", "timestamp"),
    *("contains", "startsWith", "endsWith", "matches", "split", "join", "replace", "lowerAscii", "upperAscii"),
    *("quantity", "isQuantity", "semver", "isSemver", "isLessThan", "isGreaterThan", "compareTo", "string", "double"),
)
_NOT_A_MAP = "a field was read from null, or from another value that is not a map; test it with != null first"
_NOT_A_BOOLEAN = "a condition is not true or false"
_REWORDED = {
    "Iteration budget exceeded": "the iteration budget is spent: one evaluation may take fewer than 10,000 macro steps",
    "Key not found in map": "a computed key is not in the map; test it with `in`, or use [?key] and orValue()",
    "Applying SELECT to non-message type": _NOT_A_MAP,
    "No matching overloads found : _?._": _NOT_A_MAP,
    "No matching overloads found : <ternary_condition>": _NOT_A_BOOLEAN,
    "No matching overloads found : _&&_": _NOT_A_BOOLEAN,
    "No matching overloads found : _||_": _NOT_A_BOOLEAN,
    "No matching overloads found : !_": _NOT_A_BOOLEAN,
    "No matching overloads found : <iter_range>": "a macro such as all() or map() needs a list or a map",
    "No matching overloads found : orValue": "orValue() needs an optional; write .? before the field, as in a.?b",
    "Unimplemented type": "the result is an optional; end it with orValue() or hasValue()",
    "optional.none() dereference": "value() was called on an empty optional; use orValue()",
    "Index error: expected integer": "a list index is not an integer",
    "cannot slice": "slice() reaches outside the list",
    "lists.range": "lists.range() takes a size from 0 to 1,000,000",
    "Type conversion error from 'string' to 'bool'": "cannot convert string to bool",
    "Index error": "a list index is out of range",
    "String to Timestamp conversion failed": "timestamp() needs RFC 3339 text such as 2026-01-31T12:00:00Z",
    "String to Duration conversion failed": "duration() needs text such as 90s or 1h30m; the largest unit is h",
    "<string>.": "a position is outside the string",
}
_FREE_OF_DATA = re.compile(
    r"(divide|modulus) by zero|(unsigned )?integer overflow|(timestamp|duration) overflow"
    r"|cannot convert string to (int|uint|double|bool)|(double|int|uint) out of u?int(64)? range"
    r"|invalid regular expression|given regex is invalid|invalid base64 data|malformed UTF-8 bytes"
    r"|duplicate key in map|invalid map key type|invalid timezone|index out of bounds"
    r"|regular expression has more than one capturing group|sort\(\): list elements must have the same type"
    r"|(decimal|fixed-point|scientific) clause can only be used on (numbers|integers|doubles)",
    re.IGNORECASE,
)


def compile_error(raw: str, source: str, available: Collection[str]) -> CompileError:
    """`available` are the names that `source` may read."""
    if "recursion limit" in raw:
        return CompileError(TOO_DEEP)
    located = _LOCATED.search(raw)
    if not located:
        return CompileError(_STATUS.sub("", raw)[:_MAX_QUOTED])
    line, message = max(int(located[1]), 1), located[3]
    if message.endswith("unexpected character"):
        return CompileError(_unexpected(source.split("\n")[line - 1][int(located[2]) - 1]), line)
    if undeclared := _UNDECLARED.match(message):
        return CompileError(_undeclared(undeclared[1][:_MAX_QUOTED], available), line)
    if overload := _NO_DECLARED_OVERLOAD.match(message):
        return CompileError(_cannot_apply(overload[1], overload[2]), line)
    return CompileError(_STATUS.sub("", message).replace("Syntax error", "syntax error")[:_MAX_QUOTED], line)


def _unexpected(character: str) -> str:
    """By name, because what is pasted from a document is often invisible or a lookalike."""
    name = unicodedata.name(character, "character").lower()
    return f"syntax error: unexpected {name} (U+{ord(character):04X})"


def _cannot_apply(function: str, types: str) -> str:
    name = function.strip("@_").replace("_", " ")
    types = types.replace("int64", "int").replace("null_type", "null")
    types = re.sub(r"google\.protobuf\.(\w+)", lambda match: match[1].lower(), types)
    hint = "; write 2.0 for 2, or use double()" if re.fullmatch(r"\((int, double|double, int)\)", types) else ""
    return f"'{name}' cannot be applied to {types}{hint}"[:_MAX_QUOTED]


def _undeclared(reference: str, available: Collection[str]) -> str:
    name = reference.partition(".")[0]
    choices = f"the variables here are {', '.join(sorted(available))}" if available else "there are no variables here"
    if name in ALL and name not in available:
        return f"'{name}' is not available here; {choices}"
    nearest = [_NAMES_ELSEWHERE[name]] if _NAMES_ELSEWHERE.get(name) in available else None
    nearest = nearest or difflib.get_close_matches(name, {*available, *_COMMON_FUNCTIONS} - {name}, n=1, cutoff=0.7)
    if nearest:
        caveat = _UNLIKE_KUBERNETES if name in ("object", "oldObject") else ""
        return f"undeclared name '{name}'; did you mean '{nearest[0]}'?{caveat}"
    return f"undeclared name '{name}': no such variable, and no such function with these arguments; {choices}"


def evaluation_error(raw: str, keys_written: Collection[str]) -> EvaluationError:
    return EvaluationError(_reword(_STATUS.sub("", raw), keys_written))


def _reword(message: str, keys_written: Collection[str]) -> str:
    if message.startswith(OWN_ERROR):
        return message.removeprefix(OWN_ERROR).partition("\n")[0]
    if (missing := _MISSING_KEY.fullmatch(message)) and missing[1] in keys_written:
        return f"no such key '{missing[1][:_MAX_QUOTED]}'; test it with has(), or use .? and orValue()"
    for start, reworded in _REWORDED.items():
        if message.startswith(start):
            return reworded
    if overload := _NO_OVERLOAD.match(message):
        return _cannot_apply(overload[1], overload[2] or "these types")
    if member := _NO_MEMBER_OVERLOAD.match(message):
        return _cannot_apply(member[2], f"{member[1][:-1]}, {member[3]})" if member[3] else member[1])
    if harmless := _FREE_OF_DATA.match(message):
        return harmless[0]
    return "a function or operator was given a value that it cannot use"
