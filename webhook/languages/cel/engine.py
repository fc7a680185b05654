"""The evaluator, cel-expr-python, set up with its extensions and our functions. No other module imports it."""

import copyreg
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from cel_expr_python import cel

from webhook.languages.cel.diagnostics import OWN_ERROR
from webhook.languages.cel.library import FUNCTIONS
from webhook.languages.cel.library.function import Function

_EXTENSIONS = (
    "optional",
    "strings",
    "lists",
    "sets",
    "bindings",
    "math",
    "two-var-comprehensions",
    "regex",
    "encoders",
)
_ERROR = cel.Type.ERROR
_TYPES = {
    "bool": cel.Type.BOOL,
    "int": cel.Type.INT,
    "double": cel.Type.DOUBLE,
    "string": cel.Type.STRING,
    "list": cel.Type.LIST,
    "map": cel.Type.MAP,
    "dyn": cel.Type.DYN,
}
# Metrics are declared dynamic so that they compare with integers too.
_VARIABLE_TYPES = {"now": cel.Type.TIMESTAMP, "metrics": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)}

_BAD_ESCAPE = "ERROR: <input>:1:1: Illegal escape sequence: a backslash before a character that is not ASCII"

_compiling = threading.Lock()  # an environment builds its compiler and runtime on first use


class EngineError(Exception):
    """The evaluator's own words. They can quote the input, so they must be reworded before anyone sees them."""


@dataclass(frozen=True, slots=True)
class _TypeName:
    """What a worker sends for a result such as `type(1)`, since the evaluator's own types cannot be pickled."""

    name: str

    def __str__(self) -> str:
        return self.name


copyreg.pickle(cel.Type, lambda value: (_TypeName, (str(value),)))


class Program:
    """A compiled expression, which any number of threads may run. Without `checked` it is only parsed."""

    def __init__(self, source: str, names: frozenset[str], *, checked: bool = True) -> None:
        self.source, self.names = source, names
        try:
            with _compiling:
                self._compiled = _environment(names).compile(source, disable_check=not checked)
        except RuntimeError as error:  # an early Python 3.11 drops a message that is not UTF-8
            raise EngineError(str(error) or _BAD_ESCAPE) from None
        except UnicodeDecodeError as error:  # its message can quote half a character
            raise EngineError(error.object.decode(errors="replace")) from None

    def serialize(self) -> bytes:
        return bytes(self._compiled.serialize())

    def run(self, data: dict[str, Any]) -> Any:
        try:
            # Passing `data` makes a fresh activation. A reused one never frees what it has computed.
            result = self._compiled.eval(data=data)
            value = result.plain_value()
        except RuntimeError as error:
            raise EngineError(str(error)) from None
        except (SystemError, ValueError, OverflowError, TypeError) as error:
            # Converting the result failed; within a list or a map, that comes as the cause of a SystemError.
            if isinstance(error.__cause__, MemoryError):
                raise MemoryError from None
            raise EngineError(str(error.__cause__ or error)) from None
        if isinstance(value, str) and result.type() == _ERROR:  # errors are returned, as truthy text
            raise EngineError(value)
        return value


@cache
def _environment(names: frozenset[str]) -> Any:
    config = cel.NewEnvConfigFromYaml("extensions:\n" + "".join(f"- name: {name}\n" for name in _EXTENSIONS))
    overloads: dict[str, list[Any]] = {}
    for function in FUNCTIONS:
        overloads.setdefault(function.name, []).append(_overload(function))
    return cel.NewEnv(
        config=config,
        variables={name: _VARIABLE_TYPES.get(name, cel.Type.DYN) for name in names},
        # Only an extension can add overloads to a standard function, such as string().
        extensions=[cel.CelExtension("kubernetes", [cel.FunctionDecl(*entry) for entry in overloads.items()])],
    )


def _overload(function: Function) -> Any:
    return cel.Overload(
        "_".join(("method" if function.is_member else "function", function.name, *function.parameters)),
        return_type=_TYPES[function.returns],
        parameters=[_TYPES[name] for name in function.parameters],
        is_member=function.is_member,
        impl=_marking_errors(function),
    )


def _marking_errors(function: Function) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function.call(*arguments)
        except ValueError as error:
            raise ValueError(f"{OWN_ERROR}{function.name}(): {error}") from None

    return call
