"""`holdfast disable`."""

import json
import shlex
from typing import Annotated

import typer

from webhook.cli.options import AsGroups, AsUser, Format, KubeconfigOption, KubeContext, Output, talking_to_cluster

# None of Holdfast's roles will do: RBAC cannot grant its webhook configurations without everyone else's.
FOR_ADMINS = "This command is for a cluster admin"


def main(
    until_reinstall: Annotated[
        bool, typer.Option("--until-reinstall", help="For an uninstall: the next installation puts the gates back.")
    ] = False,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Lift every gate at once, whether Holdfast is up or down. The policies stay."""
    from webhook.cli.session import Session
    from webhook.controller.policies.disable import disable

    with talking_to_cluster(FOR_ADMINS):
        session = Session(kubeconfig, context, as_user=as_user, as_groups=as_groups)
        policies = list(map(str, disable(session.client, until_reinstall=until_reinstall)))
    if output is Format.JSON:
        typer.echo(json.dumps({"disabled": True, "lifted": policies}))
    else:
        which = f" ({', '.join(policies)})" if policies else ""
        typer.echo(
            f"All gates are lifted{which}. To put them back: {shlex.join(['holdfast', 'enable', *session.flags])}"
        )
    session.name_cluster()
