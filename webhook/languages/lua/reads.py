"""What a script could read of its input, judged from its tokens. In doubt the answer is all of it."""

from collections.abc import Iterator

from webhook.languages.lua.dialect import Token
from webhook.languages.pruning import FieldPath

GLOBALS = frozenset(
    {"target", "oldTarget", "request", "namespaceObject", "release", "variables", "params", "metrics", "now"}
    | {"response", "cluster"}
)
"""What a script may be given, apart from `obj`."""

_INPUTS = GLOBALS | {"obj"}
_MODULES_WITHOUT_CLOCK = frozenset({"json", "runes", "strings", "string", "table", "math"})
_MAX_PATH = 8


def paths_read(tokens: list[Token]) -> Iterator[FieldPath]:
    """Each global that the script names, with the fields that are written out after it."""
    texts = [token.text for token in tokens]
    for index, name in enumerate(texts):
        if index and texts[index - 1] in (".", ":"):
            continue
        if name in ("_G", "_ENV"):
            # The Namespace takes a read that can fail, so a script has to name it somewhere.
            names_namespace = any("namespaceObject" in text for text in texts)
            yield from ((each,) for each in _INPUTS if names_namespace or each != "namespaceObject")
        elif name == "os" or (name == "require" and _may_load_clock(tokens[index + 1 : index + 4])):
            yield ("now",)
        elif name == "evaluate" and not _declares_evaluate(texts, index):
            yield ("obj",)  # it is passed the object, under a name that we do not follow
        elif name in _INPUTS and not _declares_evaluate(texts, index - 2):
            yield _path(texts, index)


def _declares_evaluate(texts: list[str], index: int) -> bool:
    """Whether the token at `index` is the name in `function evaluate()` or `function evaluate(obj)`."""
    match texts[index - 1 : index + 4] if index > 0 else []:
        case ["function", "evaluate", "(", ")", _] | ["function", "evaluate", "(", "obj", ")"]:
            return True
    return False


def _path(texts: list[str], index: int) -> FieldPath:
    path = [texts[index]]
    while texts[index + 1 : index + 2] == ["."] and len(path) < _MAX_PATH:
        index += 2
        path.append(texts[index])
    return tuple(path)


def _may_load_clock(following: list[Token]) -> bool:
    """Whether the `require` before these tokens could be given "os" or "sprig"."""
    match following:
        case [("string", literal, *_), *_] | [(_, "(", *_), ("string", literal, *_), (_, ")", *_)]:
            return literal[1:-1] not in _MODULES_WITHOUT_CLOCK
    return True
