"""The values of a template's parameters. Each becomes a CEL definition, and so is never written into other text."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from webhook.api.template import Parameter
from webhook.checks.location import Location
from webhook.languages.cel import PARAMS, Definition, Expression, Template, VariableScope, define, has_template

_MAX_INTEGER = 2**63 - 1
_MAX_DEPTH = 8
# Through string(), because int() alone would cut off a fraction.
_CONVERSIONS = {
    "string": "string({})",
    "integer": "int(string({}))",
    "number": "double({})",
    "boolean": "{{'true': true, 'false': false}}[string({})]",
    "array": "[] + dyn({})",
}
_WANTED = {
    "string": "a string; put a number, yes or no in quotes",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
}


@dataclass(frozen=True, slots=True)
class Argument:
    definition: Definition
    is_literal: bool


def compile_argument(parameter: Parameter, value: Any, location: Location) -> Argument:
    """`location` is where the value is written. Its templates see what any of the policy's do."""
    problems = len(location.problems)
    source = _typed_source(parameter.type, value, location)
    # Dynamic, so that a number compares with an integer.
    expression = location.compile(Expression, f"dyn({source})", location.scope) if source else None
    if expression is None or len(location.problems) > problems:
        return unknown_argument(parameter)
    return Argument(define(parameter.name, expression, PARAMS), is_literal=not has_template(json.dumps(value)))


def unknown_argument(parameter: Parameter) -> Argument:
    """Lets the check be compiled for its other problems."""
    return Argument(Definition(parameter.name, "", tree=None, root=PARAMS), is_literal=False)


def scope_with(arguments: Iterable[Argument], scope: VariableScope) -> VariableScope:
    for argument in arguments:
        scope = scope.defining(argument.definition)
    return scope.including(PARAMS)


def _typed_source(wanted: str, value: Any, location: Location) -> str | None:
    if isinstance(value, str) and has_template(value) and wanted != "string":
        template = location.compile(Template, value, location.scope)
        if template is None:
            return None
        if template.literals == ["", ""]:
            return _CONVERSIONS[wanted].format(f"{template.expressions[0].expression.source}\n")
        location.report(f"must be {_WANTED[wanted]}, or one $[[ ]] with nothing around it")
    elif _has_type(value, wanted):
        return _source(float(value) if wanted == "number" else value, location)
    else:
        location.report(f"must be {_WANTED[wanted]}")
    return None


def _has_type(value: Any, wanted: str) -> bool:
    match value:
        case bool():
            return wanted == "boolean"
        case int():
            return wanted in ("integer", "number") and abs(value) <= _MAX_INTEGER
        case float():
            return wanted == "number"
        case str():
            return wanted == "string"
    return isinstance(value, list) and wanted == "array"


def _source(value: Any, location: Location, depth: int = 0) -> str:
    if depth > _MAX_DEPTH:
        location.report(f"is nested more than {_MAX_DEPTH} levels deep")
        return "null"
    match value:
        case list():
            return f"[{', '.join(_source(item, location.at(at), depth + 1) for at, item in enumerate(value))}]"
        case dict():
            entries = (
                f"{_quoted(str(key))}: {_source(item, location.at(key), depth + 1)}" for key, item in value.items()
            )
            return f"{{{', '.join(entries)}}}"
        case str():
            return _text_source(value, location)
        case float() if not math.isfinite(value):
            location.report("must be a finite number")
    return json.dumps(value)


def _text_source(text: str, location: Location) -> str:
    template = location.compile(Template, text, location.scope)
    if template is None:
        return "''"
    first, *rest = map(_quoted, template.literals)
    slots = (_CONVERSIONS["string"].format(f"{placed.expression.source}\n") for placed in template.expressions)
    return " + ".join((first, *(part for pair in zip(slots, rest, strict=True) for part in pair)))


def _quoted(text: str) -> str:
    """CEL reads JSON's escapes, except for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)
