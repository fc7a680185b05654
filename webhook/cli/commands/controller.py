"""`holdfast controller`."""

from typing import Annotated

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
    duration,
    talking_to_cluster,
)
from webhook.cli.process_options import (
    Address,
    AllowHost,
    Level,
    LogFormat,
    LogLevel,
    Logs,
    MaxJobs,
    MetricsPort,
    RecordSecret,
    RecordUrl,
    TeamsOn,
    TlsSecret,
    parse_record,
    parse_teams,
)
from webhook.meta.sockets import EVERY_ADDRESS


def main(
    url: Annotated[
        str | None, typer.Option(help="Where the API server finds the webhook, if not at its Service.")
    ] = None,
    address: Address = EVERY_ADDRESS,
    metrics_port: MetricsPort = 9090,
    tls_secret: TlsSecret = names.TLS_SECRET,
    external_tls: Annotated[bool, typer.Option("--external-tls", help="You or cert-manager keep that Secret.")] = False,
    certificate_lifetime: Annotated[
        str, typer.Option(metavar="DURATION", help="Renewed after two thirds of it.")
    ] = "2160h",
    token_lifetime: Annotated[str, typer.Option(metavar="DURATION", help="How often the path's token changes.")] = "1h",
    max_jobs: MaxJobs = 10,
    max_runs: Annotated[int, typer.Option(min=1, help="Finished runs to keep for each policy.")] = 200,
    keep_runs_for: Annotated[str, typer.Option(metavar="DURATION", help="How long to keep a finished run.")] = "24h",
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
) -> None:
    """Run the controller: registration, certificates, runs, Jobs and status. One leads at a time."""
    from webhook.cli import wiring
    from webhook.controller.process import Probes, lead
    from webhook.controller.settings import ControllerSettings
    from webhook.reporting import logs, probes

    logs.configure(log_format, log_level)
    settings = ControllerSettings(
        identity=processes.identity(),
        system_namespace=system_namespace,
        url=url and processes.checked_url(url),
        tls_secret=tls_secret,
        external_tls=external_tls,
        certificate_lifetime=duration("--certificate-lifetime", certificate_lifetime),
        token_lifetime=duration("--token-lifetime", token_lifetime),
        max_jobs=max_jobs,
        max_runs=max_runs,
        keep_runs_for=duration("--keep-runs-for", keep_runs_for),
        teams=parse_teams(teams, allow_host),
        record=parse_record(record_url, record_secret),
    )
    stop = processes.stop_on_signal()
    with talking_to_cluster():
        reader, environment = wiring.live(kubeconfig, context, library, as_user=as_user, as_groups=as_groups)
    state = Probes()
    if metrics_port:
        listener = processes.listen(address, metrics_port, flag="--metrics-port")
        probes.serve_probes(listener, alive=state.why_stuck, ready=state.why_not_ready)
    if not lead(settings, reader, environment, stop, probes=state):
        raise typer.Exit(CANNOT_TELL)
