"""`holdfast run`."""

import logging
from typing import Annotated
from urllib.parse import urlsplit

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
    talking_to_cluster,
)
from webhook.cli.process_options import (
    AllowHost,
    Level,
    LogFormat,
    LogLevel,
    Logs,
    MaxHolds,
    MaxJobs,
    NoWaitFor,
    RecordSecret,
    RecordUrl,
    TeamsOn,
    parse_record,
    parse_teams,
)

log = logging.getLogger(__name__)


def main(
    url: Annotated[str, typer.Option(help="Where the API server finds this machine.")] = "https://127.0.0.1:8443",
    address: Annotated[str | None, typer.Option(help="The address to listen on. By default the URL's, or all.")] = None,
    metrics_port: Annotated[int, typer.Option(min=0, max=65534, help="The webhook's; the controller's is next.")] = 0,
    max_holds: MaxHolds = 20,
    no_wait_for: NoWaitFor = None,
    max_jobs: MaxJobs = 10,
    teams: TeamsOn = False,
    allow_host: AllowHost = None,
    record_url: RecordUrl = None,
    record_secret: RecordSecret = None,
    library: Libraries = None,
    system_namespace: SystemNamespace = names.SYSTEM_NAMESPACE,
    log_format: Logs = LogFormat.TEXT,
    log_level: Level = LogLevel.INFO,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Run all of Holdfast from outside the cluster. On a clean exit, every gate is lifted."""
    from webhook.cli import wiring
    from webhook.controller import bootstrap
    from webhook.controller.policies import disable
    from webhook.controller.process import Probes, lead
    from webhook.controller.settings import ControllerSettings
    from webhook.reporting import logs, probes

    logs.configure(log_format, log_level)
    settings = ControllerSettings(
        identity=processes.identity(),
        system_namespace=system_namespace,
        url=processes.checked_url(url),
        max_jobs=max_jobs,
        teams=parse_teams(teams, allow_host),
        record=parse_record(record_url, record_secret),
    )
    port = urlsplit(url).port or 443
    address = address or processes.address_for(settings.webhook_host)
    processes.listen(address, port, flag="--url").close()  # find out before anything is installed
    stop = processes.stop_on_signal()
    with talking_to_cluster():
        reader, environment = wiring.live(kubeconfig, context, library, as_user=as_user, as_groups=as_groups)
        client = reader.local.client
        log.info("using the cluster %s%s", client.host, f" (context {client.context})" if client.context else "")
        bootstrap.install(client, system_namespace, teams=teams)
    state = Probes()
    if metrics_port:
        listener = processes.listen(address, metrics_port + 1, flag="--metrics-port")
        probes.serve_probes(listener, alive=state.why_stuck, ready=state.why_not_ready)

    flags = {
        "address": address,
        "port": port,
        "metrics-port": metrics_port,
        "max-holds": max_holds,
        "drain-seconds": 0,
        "record-url": record_url,
        "record-secret": record_secret,
        "system-namespace": system_namespace,
        "log-format": log_format,
        "log-level": log_level,
        "kubeconfig": kubeconfig,
        "context": context,
        "as": as_user,
    }
    repeated = {"library": library, "no-wait-for": no_wait_for, "allow-host": allow_host, "as-group": as_groups}
    arguments = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    arguments += [f"--{name}={value}" for name, values in repeated.items() for value in values or ()]
    arguments += ["--teams"] if teams else []
    with (
        processes.webhook_subprocess(arguments, address=address, port=port, stop=stop) as webhook,
        talking_to_cluster(),
    ):

        def unregister() -> None:
            if webhook.poll() is None:  # a crash is no reason to open the gates
                disable.unregister(client, "NotRunning", "holdfast run has exited, and lifted this gate.")
                log.warning("every gate is lifted, so a command that was waiting now goes through without its checks")

        stopped = lead(settings, reader, environment, stop, before_handover=unregister, probes=state)
        clean = stopped and webhook.poll() is None
    if not clean:
        raise typer.Exit(CANNOT_TELL)
