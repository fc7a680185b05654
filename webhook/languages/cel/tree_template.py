"""Templates in the string values of parsed JSON. Filling one in can never add a field or change the structure."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.languages.cel.expression import Placed
from webhook.languages.cel.template import Template, has_template
from webhook.languages.errors import CompileError, EvaluationError
from webhook.languages.pruning import FieldPath
from webhook.meta.text import format_path

TreePath = tuple[str | int, ...]

MAX_DEPTH = 100


class TreeCompileError(CompileError):
    """`path` leads to the string at fault, and `line` counts within it."""

    def __init__(self, message: str, line: int | None = None, path: TreePath = ()) -> None:
        super().__init__(message, line)
        self.path = path


@dataclass(frozen=True, slots=True)
class _Leaf:
    template: Template
    path: TreePath


class TreeTemplate:
    """`kind_at(path)` gives the class of template for a string that has one, or None to refuse it there."""

    def __init__(
        self, value: Any, names: Collection[str], kind_at: Callable[[TreePath], type[Template] | None]
    ) -> None:
        self._names = names
        self._kind_at = kind_at
        self.expressions: list[Placed] = []
        self._tree = self._compile(value, ())
        self.is_literal = not self.expressions
        self.reads: frozenset[FieldPath] = frozenset(
            path for placed in self.expressions for path in placed.expression.reads
        )

    def fill(self, variables: Mapping[str, Any]) -> Any:
        """A fresh copy, or an EvaluationError that names the field."""
        return _fill(self._tree, variables)

    def _compile(self, value: Any, path: TreePath) -> Any:
        if len(path) > MAX_DEPTH:
            raise TreeCompileError(f"nested more than {MAX_DEPTH} levels deep", path=path)
        if isinstance(value, dict):
            return {key: self._compile(child, (*path, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self._compile(child, (*path, index)) for index, child in enumerate(value)]
        if not isinstance(value, str) or not has_template(value):
            return value
        kind = self._kind_at(path)
        if kind is None:
            raise TreeCompileError("$[[ ]] is not allowed in this field", path=path)
        try:
            template = kind(value, self._names)
        except CompileError as error:
            raise TreeCompileError(str(error), error.line, path) from None
        self.expressions += (placed._replace(path=path) for placed in template.expressions)
        return _Leaf(template, path)


def _fill(node: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(node, dict):
        return {key: _fill(child, variables) for key, child in node.items()}
    if isinstance(node, list):
        return [_fill(child, variables) for child in node]
    if not isinstance(node, _Leaf):
        return node
    try:
        return node.template.fill(variables)
    except EvaluationError as error:
        field = format_path(node.path)
        raise (error.within(field) if field else error) from None
