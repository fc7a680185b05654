"""Flags that several commands share, spelled as kubectl spells them, and the exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer

YES, NO, CANNOT_TELL = 0, 1, 2
ASK_FOR_A_ROLE = "Ask an admin for the ClusterRole holdfast-view, holdfast-waive or holdfast-edit"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
KubeconfigOption = Annotated[str | None, typer.Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")]
KubeContext = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")]
AsUser = Annotated[str | None, typer.Option("--as", metavar="USER", help="The user to impersonate.")]
AsGroups = Annotated[
    list[str] | None, typer.Option("--as-group", metavar="GROUP", help="A group to impersonate. Repeatable.")
]
Files = Annotated[list[Path], typer.Option("--filename", "-f", help="A file, a folder, or - for stdin. Repeatable.")]
Now = Annotated[str | None, typer.Option("--now", metavar="TIME", help="The time, such as 2030-01-31T09:00:00Z.")]
Libraries = Annotated[
    list[Path] | None,
    typer.Option("--library", help="Health scripts: a resource_customizations folder or an argocd-cm. Repeatable."),
]
SystemNamespace = Annotated[
    str,
    typer.Option("--system-namespace", metavar="NAME", envvar="HOLDFAST_NAMESPACE", help="Holdfast's own namespace."),
]


def give_up(reason: object) -> NoReturn:
    typer.echo(f"error: {reason}", err=True)
    raise typer.Exit(CANNOT_TELL)


def duration(flag: str, text: str) -> timedelta:
    from webhook.meta.times import parse_duration

    try:
        parsed = parse_duration(text)
    except ValueError as error:
        give_up(f"{flag} {error}")
    if parsed < timedelta(seconds=1):
        give_up(f"{flag} must be at least 1s")
    return parsed


def parse_now(text: str | None) -> datetime:
    time = None
    with suppress(ValueError, OverflowError):
        written = datetime.now(UTC) if text is None else datetime.fromisoformat(text)
        time = written.astimezone(UTC) if written.tzinfo else None
    return time or give_up(f"--now {text}: write a date, a time and a zone, such as 2030-01-31T09:00:00Z")


@contextmanager
def talking_to_cluster(when_forbidden: str = ASK_FOR_A_ROLE) -> Iterator[None]:
    """Turns whatever keeps a command from its cluster into one line that says what to do."""
    from webhook.kube.errors import ApiError, KubeconfigError, ReadError

    try:
        yield
    except (KubeconfigError, ReadError) as error:
        give_up(error)
    except ApiError as error:
        if error.no_answer:
            give_up(f"{error}. Check that the cluster is up, and --kubeconfig and --context")
        if error.unauthorized and error.status:
            give_up("the cluster refused your credentials. Log in again")
        if error.throttled:
            give_up("the API server is still too busy to answer (HTTP 429). Repeat the command")
        if error.impersonation_refused:
            give_up(f"{error}. Check --as and --as-group, and `as` in the kubeconfig")
        if error.not_permitted:
            give_up(f"{error}. {when_forbidden}")
        if error.not_found and not error.object_missing:
            give_up("Holdfast's resources are not in this cluster. Install its chart, or start: holdfast run")
        give_up(error)
