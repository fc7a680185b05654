"""`holdfast scan`."""

from enum import StrEnum
from typing import Annotated

import typer

from webhook.api.names import SYSTEM_NAMESPACE
from webhook.cli.file_commands import (
    GivenMetrics,
    GivenPolicies,
    Sender,
    SenderGroups,
    print_json,
    print_lines,
    reading_input,
)
from webhook.cli.options import (
    CANNOT_TELL,
    NO,
    YES,
    KubeconfigOption,
    KubeContext,
    Libraries,
    Now,
    SystemNamespace,
    give_up,
    parse_now,
)


class ScanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"
    REPORT = "report"


def main(
    policies: GivenPolicies = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="By default the kubeconfig's.")
    ] = None,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Every namespace, and cluster-scoped objects.")
    ] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Judge deleting the objects, not creating them.")] = False,
    user: Sender = None,
    groups: SenderGroups = None,
    metrics: GivenMetrics = None,
    now: Now = None,
    libraries: Libraries = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    output: Annotated[
        ScanFormat, typer.Option("--output", "-o", help="How to print the result. A report is for OpenReports.")
    ] = ScanFormat.TEXT,
) -> None:
    """Show which existing objects the policies would deny, whatever their action. Changes nothing."""
    from webhook.cli.progress import progress_bar
    from webhook.cli.session import open_session
    from webhook.offline.metrics import parse_flags
    from webhook.offline.requests import DEFAULT_USER, user_info
    from webhook.offline.scan import live, reports
    from webhook.offline.scan import output as formats
    from webhook.offline.scan.results import Scan

    if everywhere and namespace:
        give_up("give --namespace or --all-namespaces, not both")
    with reading_input(), open_session(kubeconfig, context, namespace=namespace) as session:
        options = live.ScanOptions(
            policies=policies or (),
            libraries=libraries or (),
            metrics=parse_flags(metrics or ()),
            user_info=user_info(user or DEFAULT_USER, groups or ()),
            system_namespace=system_namespace,
        )
        scan = Scan("DELETE" if delete else "CREATE", "" if everywhere else session.target_namespace(), parse_now(now))
        with progress_bar() as progress:
            live.scan_cluster(scan, session.client, options, progress)
        if output is ScanFormat.TEXT:
            print_lines(formats.text_lines(scan))
        elif output is ScanFormat.JSON:
            print_json(formats.to_json(scan))
        elif output is ScanFormat.CSV:
            typer.echo(formats.to_csv(scan).encode(), nl=False)
        else:
            earlier = reports.namespaces_with_report(session.client, scan)
            typer.echo(reports.to_yaml(reports.reports(scan, earlier)), nl=False)
        if output in (ScanFormat.CSV, ScanFormat.REPORT):
            print_lines([*formats.remarks(scan), formats.conclusion(scan)], err=True)
    raise typer.Exit(NO if scan.denied else YES if scan.complete else CANNOT_TELL)
