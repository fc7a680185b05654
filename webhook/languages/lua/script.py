"""A script, compiled without running any of it, and the result of running it."""

import re
from dataclasses import dataclass, field

from lupa.lua54 import LuaRuntime

from webhook.languages.errors import CompileError
from webhook.languages.lua import dialect
from webhook.languages.lua.reads import GLOBALS, paths_read
from webhook.languages.pruning import FieldPath, FieldTree, field_tree

MAX_SOURCE_BYTES = 256 * 1024

_COMPILE = b"""
local chunk, problem = load(..., "=script", "t")
return chunk and string.dump(chunk), problem
"""


@dataclass(frozen=True, slots=True)
class ScriptResult:
    """`status` is one of Argo CD's health statuses, or empty if the script gave no verdict."""

    status: str
    message: str = ""


@dataclass(frozen=True, slots=True)
class Script:
    """Raises CompileError if `source` is not Lua. `mentions` holds each of GLOBALS that it could possibly read."""

    source: str
    mentions: frozenset[str] = field(init=False, compare=False)
    paths: frozenset[FieldPath] = field(init=False, compare=False, repr=False)
    """All that it could read. Each path starts with the name of a global."""
    fields: dict[str, FieldTree] = field(init=False, compare=False, repr=False)
    bytecode: bytes = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if len(self.source.encode(errors="replace")) > MAX_SOURCE_BYTES:
            raise CompileError(f"the script is larger than {MAX_SOURCE_BYTES // 1024} KiB")
        source = dialect.drop_unknown_escapes(self.source.removeprefix("\ufeff"))
        compiler = LuaRuntime(encoding=None, register_eval=False, register_builtins=False)
        _compile(compiler, source)  # first as written: errors quote the user's text, and the rewrite needs valid Lua
        tokens = dialect.tokenize(source)
        object.__setattr__(self, "bytecode", _compile(compiler, dialect.with_one_number_type(source, tokens)))
        object.__setattr__(self, "paths", frozenset(paths_read(tokens)))
        object.__setattr__(self, "fields", field_tree(self.paths))
        object.__setattr__(self, "mentions", GLOBALS.intersection(self.fields))

    @property
    def object_paths(self) -> frozenset[FieldPath]:
        """All that it could read of `obj`."""
        return frozenset(path[1:] for path in self.paths if path[0] == "obj")


def _compile(compiler: LuaRuntime, source: str) -> bytes:
    bytecode: bytes | None
    bytecode, problem = compiler.execute(_COMPILE, source.encode(errors="replace"))
    if bytecode is not None:
        return bytecode
    message = problem.decode(errors="replace").partition("\n")[0][:300]
    if "stack overflow" in message:
        raise CompileError("the script is nested too deeply")
    located = re.fullmatch(r"script:(\d+): (.*)", message)
    raise CompileError(located[2], int(located[1])) if located else CompileError(message)
