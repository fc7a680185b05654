"""Writing literal parameters into a template's check, so that they can stand where `$[[ ]]` is refused."""

from collections.abc import Sequence
from typing import Any

from webhook.checks.location import Location, Path
from webhook.languages.cel import Template, has_template, origin_of
from webhook.languages.cel.tree_template import MAX_DEPTH
from webhook.languages.errors import CompileError, EvaluationError
from webhook.policy.parameters import Argument

# These hold code, or text that escapes what is filled in. A literal is treated there like any other value.
_NEVER_INLINED = frozenset(
    {"command", "args", "script", "rule", "when", "passWhen", "failWhen", "message", "query", "env"}
)
# An empty one would widen a selection.
_NEVER_EMPTY = frozenset({"kind", "namespace", "resourceName", "labelFilters", "clusterSelector"})
# Its server must be literal, but its path and query escape what is filled in.
_URL = ("httpCheck", "url")
_STAND_IN = "x"


class Inliner:
    """`location` is that of the check, and has the arguments in scope."""

    def __init__(self, arguments: Sequence[Argument], location: Location) -> None:
        self._literals = {argument.definition for argument in arguments if argument.is_literal}
        self._location = location
        self.unknown: list[Path] = []
        """Where a stand-in was put for a parameter that has no value."""

    def inline(self, value: Any, path: Path = ()) -> Any:
        """A copy of `value`."""
        if len(path) > MAX_DEPTH:
            return value  # compiling it says so
        if isinstance(value, dict):
            return {key: self.inline(child, (*path, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self.inline(child, (*path, index)) for index, child in enumerate(value)]
        if not isinstance(value, str) or not has_template(value) or _NEVER_INLINED.intersection(path):
            return value
        try:
            return self._inline_server(value, path) if path == _URL else self._inline_text(value, path)
        except (CompileError, EvaluationError) as error:
            self._location.at(*path).report(str(error))
            return _STAND_IN

    def _inline_server(self, url: str, path: Path) -> str:
        """Only the parameters that come before the path has begun. One of them may hold a whole URL."""
        template = Template(url, self._location.scope)
        inlined, *literals = template.literals
        for placed, literal in zip(template.expressions, literals, strict=True):
            slot = f"$[[{placed.expression.source}]]"
            in_server = origin_of(inlined) == inlined and not has_template(inlined)
            inlined += (self._inline_text(slot, path) if in_server else slot) + literal
        return inlined

    def _inline_text(self, text: str, path: Path) -> str:
        template = Template(text, self._location.scope)
        read = {definition for placed in template.expressions for definition in placed.expression.definitions}
        if template.reads:
            return text
        if any(definition.tree is None for definition in read):
            self.unknown.append(path)
            return _STAND_IN
        if not read <= self._literals:
            return text
        filled = template.fill({}, allow_empty=path[0] not in _NEVER_EMPTY)
        return text if has_template(filled) else filled
