"""`holdfast enable`."""

import json
import shlex

import typer

from webhook.cli.commands.disable import FOR_ADMINS
from webhook.cli.options import AsGroups, AsUser, Format, KubeconfigOption, KubeContext, Output, talking_to_cluster


def main(
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Undo `disable`. The controller then registers every policy again."""
    from webhook.cli.session import Session
    from webhook.controller.policies.disable import enable

    with talking_to_cluster(FOR_ADMINS):
        session = Session(kubeconfig, context, as_user=as_user, as_groups=as_groups)
        was_disabled = enable(session.client)
    if output is Format.JSON:
        typer.echo(json.dumps({"disabled": False, "changed": was_disabled}))
    elif was_disabled:
        wait = ["kubectl", "wait", "gatepolicies,gates.holdfast.dev", "-A", "--all", "--for=condition=Ready"]
        how = shlex.join([*wait, *session.flags])
        typer.echo(f"The controller will put the gates back. To be sure: {how}")
    else:
        typer.echo("The gates were not disabled.")
    session.name_cluster()
