"""Writing to a terminal or a pipe. Whatever comes from the cluster is shown as text, without its terminal escapes."""

import json
import select
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from webhook.meta.text import printable

Line = Text
Part = str | tuple[str, str]
"""Text, or text and its style."""

Command = Callable[..., str]
"""From a program and its arguments to a line that the user can paste."""

BAD, BUSY, GOOD, QUIET, STRONG, COMMAND = "bold red", "yellow", "green", "dim", "bold", "cyan"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # the library would exit 1, which means that a check failed


def line(*parts: Part) -> Line:
    """One line, whatever is in it, so that a name with a line break cannot pass for a line of output."""
    styled = (part if isinstance(part, tuple) else (part, "") for part in parts)
    return Text.assemble(*((printable(text).replace("\n", " "), style) for text, style in styled))


def quoted(margin: str, text: str, style: str = "") -> list[Line]:
    return [line((margin, QUIET), (row, style)) for row in printable(text).splitlines()]


def aside(facts: Iterable[str]) -> Part:
    return f" ({', '.join(facts)})", QUIET


def hint(purpose: str, command: str, indent: int = 4) -> Line:
    return line((f"{' ' * indent}{purpose}: ", QUIET), (command, COMMAND))


def is_terminal() -> bool:
    return sys.stdout.isatty() and not _console().is_dumb_terminal


def show(lines: Iterable[Line], *, stderr: bool = False) -> None:
    console = _console(stderr)
    for text in lines:
        console.print(_encodable(text, console), soft_wrap=True)


def show_text(text: str) -> None:
    """Prints text, such as a log, without styling or wrapping it."""
    encoding = sys.stdout.encoding
    print(printable(text).encode(encoding, "replace").decode(encoding), flush=True)


def show_json(value: object, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


@contextmanager
def live_view() -> Iterator[Callable[[Iterable[Line]], None]]:
    """The last frame stays on the screen, so that its commands can be copied."""
    console = _console()
    with Live(console=console, auto_refresh=False) as live:
        yield lambda lines: live.update(Group(*(_encodable(text, console) for text in lines)), refresh=True)


def pause(seconds: float) -> None:
    """Ends as soon as nobody is reading any more, so that `| head` returns."""
    closed = select.poll()
    closed.register(sys.stdout, select.POLLERR | select.POLLHUP)
    if any(event & (select.POLLERR | select.POLLHUP) for _, event in closed.poll(seconds * 1000)):
        raise BrokenPipeError


def _console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _encodable(text: Line, console: Console) -> Line:
    text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
    return text
