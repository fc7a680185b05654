"""`holdfast status`."""

from typing import Annotated

import typer

from webhook.api.names import SYSTEM_NAMESPACE
from webhook.cli.completion import OnlyNamespace, completing
from webhook.cli.options import AsGroups, AsUser, Format, KubeconfigOption, KubeContext, Output, SystemNamespace


def main(
    what: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET|RUN|POLICY]",
            help="An object, such as deploy/shop, or the name of a run or a policy. A Gate is NAMESPACE/NAME.",
            autocompletion=completing("policies", "targets", "runs"),
        ),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep showing changes, and running Jobs' logs.")
    ] = False,
    namespace: OnlyNamespace = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")] = False,
    output: Output = Format.TEXT,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Show what is blocked, why, and what to do about it."""
    from webhook.cli import terminal
    from webhook.cli.commands.status import reading
    from webhook.cli.commands.status.view import View
    from webhook.cli.commands.status.watch import print_changes, print_documents, redraw
    from webhook.cli.session import open_session

    with open_session(
        kubeconfig,
        context,
        as_user=as_user,
        as_groups=as_groups,
        namespace=namespace,
        system_namespace=system_namespace,
    ) as session:
        focus = reading.choose_focus(session, what or (), all_namespaces=all_namespaces)
        if follow:
            snapshots = reading.follow_snapshots(session, focus)
            if output is Format.JSON:
                print_documents(snapshots)
            elif terminal.is_terminal():
                redraw(snapshots, session.command)
            else:
                print_changes(snapshots, session.command)
        snapshot = reading.read_snapshot(session, focus)
        if output is Format.JSON:
            terminal.show_json(snapshot.to_json())
        else:
            terminal.show(View(snapshot, session.command, bars=terminal.is_terminal()).lines())
