"""What the commands that read files share: their flags, their errors and their output."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from webhook.cli.options import Format, give_up
from webhook.meta.text import printable

GivenPolicies = Annotated[
    list[Path] | None, typer.Option("--policies", "-p", help="GatePolicies to use, not the cluster's. Repeatable.")
]
GivenMetrics = Annotated[
    list[str] | None, typer.Option("--metric", metavar="NAME=VALUE", help="Use this, not a query. Repeatable.")
]
Sender = Annotated[str | None, typer.Option("--as", metavar="USER", help="Who sends the request.")]
SenderGroups = Annotated[
    list[str] | None, typer.Option("--as-group", metavar="GROUP", help="A group of that user. Repeatable.")
]


@contextmanager
def reading_input() -> Iterator[None]:
    from webhook.kube.errors import ReadError
    from webhook.offline.files import BAD_INPUT

    try:
        yield
    except (*BAD_INPUT, ReadError) as error:
        give_up(printable(str(error)))


def print_result(output: Format, lines: Iterable[str], result: object) -> None:
    if output is Format.JSON:
        print_json(result)
    else:
        print_lines(lines)


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2))


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    # Indented, so that no line of a script's message can pass for a result.
    typer.echo("".join(printable(line).replace("\n", "\n    ") + "\n" for line in lines), nl=False, err=err)
