"""A progress bar. It is on stderr, only in a terminal, and gone afterwards, so it never mixes with a result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from webhook.meta.text import printable


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """Tell it what is being worked on, how much of that is done, and the total if it is known. 0 starts a new bar."""
    console = Console(stderr=True)
    columns = TextColumn("Scanning {task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    shown = sys.stderr.isatty() and not console.is_dumb_terminal
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not shown) as bar:

        def update(what: str, done: int, total: int | None) -> None:
            if done == 0:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(printable(what), total=total)
            bar.update(bar.task_ids[0], completed=done, total=total)

        yield update
