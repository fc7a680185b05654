"""A CEL expression: compiled once, then evaluated on just the fields that it reads."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from webhook.languages.cel import cost, diagnostics, inputs, lint, syntax
from webhook.languages.cel.constant_arguments import check_constant_arguments
from webhook.languages.cel.engine import EngineError, Program
from webhook.languages.cel.pool import OUT_OF_TIME, run_in_worker
from webhook.languages.cel.printing import type_name
from webhook.languages.cel.reads import keys_written, paths_read, up_to_lists
from webhook.languages.cel.scope import ALL, VARIABLES, Definition, VariableScope, with_bindings
from webhook.languages.cel.worker import Task
from webhook.languages.errors import CompileError, EvaluationError, LimitError, UnreadError, require_read
from webhook.languages.pruning import FieldPath, field_tree, keep
from webhook.meta.clock import Deadline

DEADLINE = "@deadline"
"""The key of the caller's `Deadline` among the values that an expression is evaluated on. No source can name it."""

MAX_SOURCE_LENGTH = 10_000
MAX_COMPUTED_MAPS = 8

_NULL_IF_ABSENT = ("oldTarget", "release")


class Expression:
    """Raises CompileError. Safe to share between threads.

    `paths` has the fields that can affect the result, those of its variables included. A path may step into a list with
    ELEMENTS, and may end in PRESENCE. `reads` has the same paths, each cut at its first list.
    """

    def __init__(self, source: str, names: Collection[str] = ALL) -> None:
        _check_source(source)
        self.source = source
        self._scope = scope = names if isinstance(names, VariableScope) else VariableScope(frozenset(names))
        self._program, self.tree = _compile(source, scope)
        check_constant_arguments(self.tree)
        if any(path[0] in scope.roots for path in paths_read(self.tree)):
            scope.check_references(source)
        self.definitions, self.paths = scope.resolve(self.tree)
        self._whole_tree = self.tree
        if self.definitions:
            self._program, self._whole_tree = _compile_with_variables(source, self.definitions, scope)
        self.reads: frozenset[FieldPath] = frozenset(map(up_to_lists, self.paths))
        self._fields = field_tree(self.paths) or {}
        self._is_cheap: dict[cost.Extent, bool] = {}

    def __repr__(self) -> str:
        return f"Expression({self.source!r})"

    @property
    def expressions(self) -> list["Placed"]:
        return [Placed(self)]

    @property
    def warnings(self) -> list[str]:
        """Leaves out what is already said of one of its variables."""
        found = dict.fromkeys((*lint.request_warnings(self.paths), *lint.call_warnings(self._whole_tree, {})))
        return [text for text in found if not any(text in definition.warnings for definition in self.definitions)]

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """The result as plain Python values. Raises EvaluationError."""
        try:
            return self._evaluate(values)
        except (LimitError, UnreadError):
            raise
        except EvaluationError as error:
            failure = error
        variable = self._failing_variable(values, str(failure))
        raise failure.within(variable) if variable else failure

    def holds(self, values: Mapping[str, Any]) -> bool:
        result = self.evaluate(values)
        if not isinstance(result, bool):
            raise EvaluationError(f"the result is {type_name(result)}, not true or false")
        return result

    def _evaluate(self, values: Mapping[str, Any]) -> Any:
        deadline: Deadline | None = values.get(DEADLINE)
        if deadline and deadline.passed:
            raise LimitError(OUT_OF_TIME)
        require_read(values, self._fields)
        data = {}
        for name, fields in self._fields.items():
            if name not in values and name not in _NULL_IF_ABSENT:
                raise EvaluationError(f"'{name}' has no value here")
            data[name] = keep(values.get(name), fields)
        extent = inputs.measure(data)
        if metrics := data.get("metrics"):
            data["metrics"] = {name: float(value) for name, value in metrics.items()}
        try:
            if self._is_cheap_for(extent):
                return self._program.run(data)
            task = Task(self._program.source, self._program.names, data, data_bytes=int(extent.size))
            return run_in_worker(task, self._scope.policy, deadline)
        except EngineError as error:
            failure = diagnostics.evaluation_error(str(error), set(keys_written(self._whole_tree)))
        raise failure  # outside the handler, so that the evaluator's words are not attached as context

    def _is_cheap_for(self, extent: cost.Extent) -> bool:
        extent = extent.rounded_up()
        if extent not in self._is_cheap:
            self._is_cheap[extent] = cost.estimate(self._whole_tree, extent) <= cost.CHEAP
        return self._is_cheap[extent]

    def _failing_variable(self, values: Mapping[str, Any], message: str) -> str | None:
        """The first variable that fails by itself with this message. The evaluator's errors have no position."""
        for name, probe in self._probes.items():
            try:
                probe._evaluate(values)
            except LimitError:
                break
            except EvaluationError as error:
                if str(error) == message:
                    return name
        return None

    @cached_property
    def _probes(self) -> dict[str, "Expression"]:
        """For each variable, an expression that computes it and returns nothing of it."""
        probes = {}
        for definition in self.definitions:
            with suppress(CompileError):  # a probe can be one level too deep
                probes[str(definition)] = Expression(f"size([{definition}])", self._scope.including(definition.root))
        return probes


class Placed(NamedTuple):
    """An expression, and where it stands in the string or the tree that holds it."""

    expression: Expression
    line: int | None = None
    path: tuple[str | int, ...] = ()


def define(name: str, expression: Expression, root: str = VARIABLES) -> Definition:
    return Definition(name, expression.source, expression.tree, expression.warnings, root)


def _check_source(source: str) -> None:
    if len(source) > MAX_SOURCE_LENGTH:
        raise CompileError(f"the expression has {len(source):,} characters; the limit is {MAX_SOURCE_LENGTH:,}")
    if not source.strip():
        raise CompileError("the expression is empty", 1)
    if not inputs.is_clean(source):
        raise CompileError("the expression contains a NUL character or invalid Unicode")


def _compile(source: str, scope: VariableScope) -> tuple[Program, syntax.Node]:
    try:
        _limit_computed_maps(syntax.decode(Program(source, scope.names, checked=False).serialize()))
        program = Program(source, scope.names)
    except EngineError as error:
        raise diagnostics.compile_error(str(error), source, scope.names) from None
    return program, syntax.decode(program.serialize())


def _limit_computed_maps(tree: syntax.Node) -> None:
    """Each `{a: a}` can double the size of a type, and checking types cannot be interrupted either."""
    count = 0
    for node in syntax.walk(tree):
        if isinstance(node, syntax.Call) and node.function == syntax.MAP:
            count += any(map(_reads_a_local, node.arguments[::2]))
    if count > MAX_COMPUTED_MAPS:
        raise CompileError(
            f"the expression has {count} map literals whose key is a macro's or a policy's variable; "
            f"the limit is {MAX_COMPUTED_MAPS}"
        )


def _reads_a_local(key: syntax.Node) -> bool:
    """The request's own values have no static type, so a key that reads only those adds nothing to one."""
    untyped = ALL - {VARIABLES}
    return any(isinstance(node, syntax.Identifier) and node.name not in untyped for node in syntax.walk(key))


def _compile_with_variables(
    source: str, definitions: list[Definition], scope: VariableScope
) -> tuple[Program, syntax.Node]:
    for definition in definitions:
        for name, *_ in paths_read(definition.tree) if definition.tree else ():
            if name in ALL and name != VARIABLES and name not in scope:
                raise CompileError(f"{definition} reads '{name}', which is not available here")
    try:
        return _compile(with_bindings(source, definitions, scope.roots), scope.excluding(*scope.roots))
    except CompileError as error:
        count = len(definitions)
        note = f"; each of the {count} variables that it reads adds one" if str(error) == diagnostics.TOO_DEEP else ""
        raise CompileError(f"{error}{note}") from None  # the line is not one of `source`
