"""Variables and parameters as a script sees them: plain JSON, computed before the script starts."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from webhook.languages.cel.expression import Expression, Placed
from webhook.languages.cel.printing import scalar_text, type_name
from webhook.languages.cel.scope import VariableScope
from webhook.languages.errors import CompileError, EvaluationError
from webhook.languages.pruning import FieldPath


class ScriptVariables:
    """The variables and parameters among `paths`, which are all that a script can read.

    Raises CompileError for an undefined one.
    """

    def __init__(self, paths: Collection[FieldPath], scope: VariableScope) -> None:
        self._expressions: dict[tuple[str, str], Expression] = {}
        # Where none is defined, `variables` or `params` can only be a name of the script's own.
        for root in filter(scope.defined, sorted(scope.roots)):
            names = scope.defined(root) if (root,) in paths else sorted({path[1] for path in paths if path[0] == root})
            for name in names:
                try:
                    self._expressions[root, name] = Expression(f"{root}.{name}", scope)
                except CompileError as error:
                    raise CompileError(str(error)) from None  # its line is not one of the script's
        self.expressions = [Placed(expression) for expression in self._expressions.values()]
        self.reads = frozenset(path for expression in self._expressions.values() for path in expression.reads)

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """The globals to add. Raises EvaluationError."""
        tables: dict[str, dict[str, Any]] = {}
        for (root, name), expression in self._expressions.items():
            tables.setdefault(root, {})[name] = _as_json(expression.evaluate(values), f"{root}.{name}")
        return tables


def _as_json(value: Any, name: str) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case dict():
            return {scalar_text(key): _as_json(item, name) for key, item in value.items()}
        case list():
            return [_as_json(item, name) for item in value]
        case datetime():  # in seconds, as a script's `now` is
            return value.timestamp()
        case timedelta():
            return value.total_seconds()
    raise EvaluationError(f"{name} holds {type_name(value)}, which a script cannot read; use string()")
