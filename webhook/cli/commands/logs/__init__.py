"""`holdfast logs`."""

from typing import Annotated

import typer

from webhook.api.names import SYSTEM_NAMESPACE
from webhook.cli.completion import TargetNamespace, completing
from webhook.cli.options import AsGroups, AsUser, KubeconfigOption, KubeContext, SystemNamespace


def main(
    what: Annotated[
        list[str],
        typer.Argument(
            metavar="TARGET|RUN",
            help="An object, such as deploy/shop, or a run's name.",
            autocompletion=completing("targets", "runs"),
        ),
    ],
    check: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The check. By default the last to start a Job.", autocompletion=completing("checks")
        ),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the checks have ended.")] = False,
    namespace: TargetNamespace = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Print the log of a check's Job."""
    from webhook.cli.commands.logs.choosing import choose_run
    from webhook.cli.commands.logs.printer import LogPrinter
    from webhook.cli.session import open_session

    with open_session(
        kubeconfig,
        context,
        as_user=as_user,
        as_groups=as_groups,
        namespace=namespace,
        system_namespace=system_namespace,
    ) as session:
        printer = LogPrinter(session, choose_run(session, what, check, follow=follow), check)
        if follow:
            printer.follow()
        else:
            printer.print_once()
