"""Flags that the long-running commands share: `serve`, `controller` and `run`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from webhook.cli.options import give_up

if TYPE_CHECKING:
    from webhook.policy.teams import Teams
    from webhook.reporting.notifications.record import Record


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


Address = Annotated[str, typer.Option(show_default="all, IPv4 and IPv6", help="The address to listen on.")]
MetricsPort = Annotated[int, typer.Option(min=0, max=65535, help="For /metrics, /healthz and /readyz. 0 for none.")]
TlsSecret = Annotated[str, typer.Option(metavar="NAME", help="The Secret with the serving certificate.")]
MaxHolds = Annotated[int, typer.Option(min=0, max=500, help="Requests to hold at once. Keep all replicas' sum to 20.")]
NoWaitFor = Annotated[
    list[str] | None,
    typer.Option(metavar="USER", help="Answer this user at once, for a client that retries by itself. Repeatable."),
]
TeamsOn = Annotated[bool, typer.Option("--teams", help="Put Gates in force, each acting as its namespace's account.")]
AllowHost = Annotated[
    list[str] | None, typer.Option(metavar="HOST[:PORT]", help="A host that a Gate may call. Repeatable.")
]
RecordUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="Send everything but plain admits here, as CloudEvents.")
]
RecordSecret = Annotated[
    str | None, typer.Option(metavar="NAME", help="A Secret in Holdfast's namespace with that url, or an hmacKey.")
]
MaxJobs = Annotated[int, typer.Option(min=1, help="Jobs to run at once.")]
Logs = Annotated[LogFormat, typer.Option(help="How to write log lines.")]
Level = Annotated[LogLevel, typer.Option(help="The least that is logged.")]


def parse_teams(enabled: bool, hosts: list[str] | None) -> "Teams":
    from webhook.policy.teams import Teams, parse_host

    try:
        return Teams(enabled=enabled, allowed_hosts=frozenset(map(parse_host, hosts or ())))
    except ValueError as error:
        give_up(f"--allow-host {error}")


def parse_record(url: str | None, secret: str | None) -> "Record":
    from webhook.reporting.notifications.record import Record, parse_receiver

    try:
        if url is not None:
            parse_receiver(url)
    except ValueError as error:
        give_up(f"--record-url {error}")
    if secret == "":
        give_up("--record-secret needs a name")
    return Record(url=url, secret=secret)
