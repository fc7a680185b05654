"""`holdfast serve`."""

import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from webhook.api import names
from webhook.cli import processes
from webhook.cli.options import (
    CANNOT_TELL,
    AsGroups,
    AsUser,
    KubeconfigOption,
    KubeContext,
    Libraries,
    SystemNamespace,
    give_up,
    talking_to_cluster,
)
from webhook.cli.process_options import (
    Address,
    AllowHost,
    Level,
    LogFormat,
    LogLevel,
    Logs,
    MaxHolds,
    MetricsPort,
    NoWaitFor,
    RecordSecret,
    RecordUrl,
    TeamsOn,
    TlsSecret,
    parse_record,
    parse_teams,
)
from webhook.meta.sockets import EVERY_ADDRESS

if TYPE_CHECKING:
    from webhook.server.webhook import WebhookServer


def main(
    address: Address = EVERY_ADDRESS,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the API server, over TLS.")] = 8443,
    metrics_port: MetricsPort = 9090,
    tls_secret: TlsSecret = names.TLS_SECRET,
    client_ca: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Require a client certificate from this CA.")
    ] = None,
    client_name: Annotated[str | None, typer.Option(metavar="NAME", help="Require this common name in it.")] = None,
    max_holds: MaxHolds = 10,
    no_wait_for: NoWaitFor = None,
    drain_seconds: Annotated[float, typer.Option(min=0, help="How long to go on serving after SIGTERM.")] = 5,
    teams: TeamsOn = False,
    allow_host: AllowHost = None,
    record_url: RecordUrl = None,
    record_secret: RecordSecret = None,
    library: Libraries = None,
    system_namespace: SystemNamespace = names.SYSTEM_NAMESPACE,
    log_format: Logs = LogFormat.JSON,
    log_level: Level = LogLevel.INFO,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    exit_with_stdin: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run the webhook. It keeps no state, so run as many as you like."""
    from webhook.reporting import logs
    from webhook.server.process import CANNOT_BOOT, Server
    from webhook.server.settings import ServerSettings

    if client_name and not client_ca:
        give_up("--client-name needs --client-ca")
    logs.configure(log_format, log_level)
    settings = ServerSettings(
        system_namespace=system_namespace,
        tls_secret=tls_secret,
        client_ca=client_ca,
        client_name=client_name,
        max_holds=max_holds,
        no_wait_for=frozenset(no_wait_for or ()),
        teams=parse_teams(teams, allow_host),
        record=parse_record(record_url, record_secret),
    )

    def build() -> "WebhookServer":
        from webhook.cli import wiring
        from webhook.server.webhook import WebhookServer

        if exit_with_stdin:
            threading.Thread(target=processes.stop_parent_at_end_of_input, daemon=True).start()
        try:
            with talking_to_cluster():
                reader, environment = wiring.live(kubeconfig, context, library, as_user=as_user, as_groups=as_groups)
        except typer.Exit:
            sys.exit(CANNOT_BOOT)
        return WebhookServer(settings, reader, environment)

    server = Server(
        build,
        listener=processes.listen(address, port, flag="--port"),
        probe_listener=processes.listen(address, metrics_port, flag="--metrics-port") if metrics_port else None,
        drain_seconds=drain_seconds,
    )
    server.run_until_stopped(failure_code=CANNOT_TELL)
