"""Why a file cannot be read, in words that say what to change."""

import re

import yaml
from yaml.reader import ReaderError

MAX_DEPTH = 128
TOO_DEEP = f"maps and lists are nested more than {MAX_DEPTH} deep"

_ESCAPE = 0x1B
# What people paste or join by accident. The parser may take it for text, and fail only on the next line.
_ACCIDENTS = (
    (re.compile(r"(?:[ -]*|[^:]*:)\xa0"), "a non-breaking space stands where YAML needs an ordinary one"),
    (re.compile(r"```"), "this is a Markdown code fence; remove it"),
    (re.compile(r"\s*/[/*]"), "neither JSON nor YAML has // or /* comments"),
    (re.compile(r"\ufeff"), "a byte order mark is in the middle of the file; were two files joined?"),
)
# By libyaml's own phrase.
_CAUSES = {
    "exceeded maximum nesting depth": TOO_DEEP,
    "found undefined alias": "an alias has no anchor before it; a value that starts with * needs quotes",
    "second occurrence": "this anchor is already defined in the same document; give it another name",
    "found invalid Unicode character escape code": (
        "a surrogate pair is allowed only in JSON, saved as UTF-8 and without comments or trailing commas"
    ),
    "did not find expected <document start>": "more follows the end of a document; is a --- missing?",
}


class DocumentError(Exception):
    """Reads `file:line: cause`, or `file: cause` if no line is to blame. It quotes no value: that may be a Secret's."""

    def __init__(self, source: str, line: int | None, cause: str) -> None:
        super().__init__(source, line, cause)
        self.source = source
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}" if self.line is None else f"{self.source}:{self.line}: {self.cause}"


def encoding_error(error: ReaderError, data: bytes, source: str) -> DocumentError:
    line, reason = data.count(b"\n", 0, error.position) + 1, str(error.reason)
    if error.character == _ESCAPE:
        return DocumentError(source, line, "control characters, such as a terminal's colour codes, are not allowed")
    if "UTF-16" in reason or "surrogate" in reason:
        return DocumentError(source, line, "the text is not valid UTF-16; save the file as UTF-8")
    if b"\0" in data:
        cause = "this is binary data, UTF-32, or UTF-16 without a byte order mark; save the file as UTF-8"
        return DocumentError(source, None, cause)
    if "characters are not allowed" in reason:
        return DocumentError(source, line, "invalid YAML: control characters are not allowed")
    return DocumentError(source, line, "the text is not valid UTF-8; save the file as UTF-8")


def syntax_error(error: yaml.MarkedYAMLError, data: bytes, source: str) -> DocumentError:
    """libyaml's `problem` and `context` are fixed phrases, so they give no value away."""
    lines = data.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
    line = min(error.problem_mark.line + 1, len(lines)) if error.problem_mark else 1
    written = lines[line - 1]
    for number in sorted({1, max(line - 1, 1), line}):
        for pattern, explanation in _ACCIDENTS:
            if pattern.match(lines[number - 1]):
                return DocumentError(source, number, explanation)
    if error.problem in _CAUSES:
        return DocumentError(source, line, _CAUSES[error.problem])
    indentation = written.removesuffix(written.lstrip())
    if "\t" in indentation and "flow" not in str(error.context):  # inside braces, tabs are fine
        return DocumentError(source, line, "the line is indented with a tab; YAML needs spaces")
    cause = f"invalid {'JSON' if source.endswith('.json') else 'YAML'}: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 < line:
        cause += f" {error.context} that starts on line {error.context_mark.line + 1}"
    if "{{" in written:
        cause += "; if this is a {{ template }}, render it first"
    elif "mapping values are not allowed" in cause:
        cause += "; check the indentation, and put quotes around a value that contains ': '"
    return DocumentError(source, line, cause)
