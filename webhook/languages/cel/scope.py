"""The names that an expression may read, and a policy's `spec.variables` and a template's `params` among them.

An expression is compiled together with the variables that it reads, as nested `cel.bind` calls. The evaluator computes
such a binding once, on first use, and its value keeps its CEL type. A variable thus has no value of its own to store or
to redact: it sees exactly the input that its reader is given.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from webhook.languages.cel.reads import paths_read
from webhook.languages.cel.syntax import Node
from webhook.languages.errors import CompileError
from webhook.languages.pruning import FieldPath

REQUEST_NAMES = frozenset({"target", "oldTarget", "request", "namespaceObject", "release", "variables", "now"})
"""What is known before a check has selected or queried anything."""

ALL = REQUEST_NAMES | {"resource", "metrics", "cluster"}

VARIABLES, PARAMS = "variables", "params"
ROOTS = (VARIABLES, PARAMS)
"""The names under which definitions are read."""
_NOUNS = {VARIABLES: "variable", PARAMS: "parameter"}

QUOTED = r"""
      [rR][bB]? (?: '''.*?''' | \"\"\".*?\"\"\" | '[^'\n]*' | "[^"\n]*" )
    | '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
    | '(?:\\.|[^\\'\n])*+' | "(?:\\.|[^\\"\n])*+"
    | `[^`\n]*`
    | //[^\n]*
"""
"""A verbose pattern for the parts of a source that are not code: strings, quoted field names and comments."""

_REFERENCE = re.compile(
    QUOTED + r"| \.\??\s*\w+ | (?P<tested>\bhas\s*\(\s*)? (?P<root>\b(?:variables|params)\b)"
    r"(?:\s*\.\s*(?P<name>\w+))?",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Definition:
    """One of `spec.variables`, or the value of a template's parameter."""

    name: str
    source: str
    tree: Node | None = field(compare=False, repr=False)
    """None if it does not compile. That is reported once, at the variable, and not again at each of its readers."""
    warnings: Collection[str] = field(default=(), compare=False)
    root: str = VARIABLES

    def __str__(self) -> str:
        return f"{self.root}.{self.name}"


@dataclass(frozen=True, slots=True)
class VariableScope(Collection[str]):
    names: frozenset[str] = REQUEST_NAMES
    definitions: tuple[Definition, ...] = ()
    policy: object = field(default_factory=object, compare=False, repr=False)
    """Shared by the scopes of one policy, whose costly expressions together get one share of the workers."""

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def including(self, *names: str) -> "VariableScope":
        return replace(self, names=self.names.union(names))

    def excluding(self, *names: str) -> "VariableScope":
        return replace(self, names=self.names.difference(names))

    def defining(self, definition: Definition) -> "VariableScope":
        return replace(self, definitions=(*self.definitions, definition))

    @property
    def roots(self) -> frozenset[str]:
        """Outside a template, `params` is a name like any other."""
        return self.names.intersection(ROOTS)

    def defined(self, root: str) -> list[str]:
        return [definition.name for definition in self.definitions if definition.root == root]

    def resolve(self, tree: Node) -> tuple[list[Definition], frozenset[FieldPath]]:
        """The variables that `tree` reads, directly or not, in order; and all that it and they read of the input."""
        paths = set(paths_read(tree))
        used: list[Definition] = []
        for definition in reversed(self.definitions):
            if references := {path for path in paths if path[:2] == (definition.root, definition.name)}:
                used.insert(0, definition)
                paths -= references
                if definition.tree:
                    paths.update(paths_read(definition.tree, (path[2:] for path in references)))
        # Type names such as `int` are identifiers too.
        return used, frozenset(path for path in paths if path[0] in self.names and path[0] not in ROOTS)

    def check_references(self, source: str) -> None:
        """Raises CompileError unless each mention of a root is `ROOT.NAME`, with a name that is defined."""
        for token in _REFERENCE.finditer(source):
            if (root := token["root"]) not in self.roots:
                continue
            name, line = token["name"], source.count("\n", 0, token.start()) + 1
            if not name:
                raise CompileError(f"a {_NOUNS[root]} is read as {root}.NAME, and in no other way", line)
            if name not in self.defined(root):
                raise CompileError(_undefined(root, name, self.defined(root)), line)
            if token["tested"] and source[token.end() :].lstrip().startswith(")"):
                raise CompileError(f"{root}.{name} always exists; test its value instead of using has()", line)


def with_bindings(source: str, definitions: Sequence[Definition], roots: Collection[str]) -> str:
    """One source that binds each of `definitions`, and then evaluates `source`, which reads them under `roots`."""
    # Each part ends its line, since it may end in a comment.
    bindings = ""
    for definition in definitions:
        value = _localize(definition.source, [VARIABLES]) if definition.tree else "dyn(0)"
        bindings += f"cel.bind({definition.root}_{definition.name}, {value}\n, "
    return f"{bindings}{_localize(source, roots)}\n{')' * len(definitions)}"


def _localize(source: str, roots: Collection[str]) -> str:
    """`cel.bind` takes no name with a dot in it."""

    def local(token: re.Match[str]) -> str:
        is_reference = token["name"] and token["root"] in roots
        return f"{token['tested'] or ''}{token['root']}_{token['name']}" if is_reference else token[0]

    return _REFERENCE.sub(local, source)


def _undefined(root: str, name: str, defined: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, defined, n=1, cutoff=0.7)
    where = "spec.parameters" if root == PARAMS else "spec.variables, above any that reads it"
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"add it to {where}"
    return f"no {_NOUNS[root]} '{name[:63]}' is defined here; {hint}"
