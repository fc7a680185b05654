"""`holdfast waive`."""

from typing import Annotated

import typer

from webhook.cli.completion import OnlyNamespace, completing
from webhook.cli.options import AsGroups, AsUser, Format, KubeconfigOption, KubeContext, Output, duration, give_up


def main(
    policy: Annotated[
        str,
        typer.Argument(
            metavar="POLICY",
            help="Its name, a Gate's NAMESPACE/NAME, or '*' for all.",
            autocompletion=completing("policies"),
        ),
    ],
    lasting: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long, such as 30m.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is shown with every use.")],
    target: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TARGET]", help="Only this object.", autocompletion=completing("targets")),
    ] = None,
    checks: Annotated[
        list[str] | None,
        typer.Option(
            "--check", metavar="NAME", help="Only this check. Repeatable.", autocompletion=completing("checks")
        ),
    ] = None,
    phases: Annotated[
        list[str] | None,
        typer.Option("--phase", metavar="PHASE", help="Only PreDeploy, PreDelete or PostDelete. Repeatable."),
    ] = None,
    users: Annotated[
        list[str] | None, typer.Option("--user", metavar="NAME", help="Only this user's requests. Repeatable.")
    ] = None,
    namespace: OnlyNamespace = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")] = False,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
) -> None:
    """Let requests past a gate for a while. Each use is recorded."""
    from webhook.api.reference import PolicyRef
    from webhook.cli import json_output, targets, terminal
    from webhook.cli.commands.waive.waiver import (
        about_missing,
        beyond_limits,
        build_waiver,
        confirmation,
        not_lifted,
        parse_phase,
    )
    from webhook.cli.policies import list_gates
    from webhook.cli.session import open_session
    from webhook.kube.resources import POLICIES, WAIVERS
    from webhook.meta.clock import system_clock

    length = duration("--for", lasting)
    if namespace is not None and (all_namespaces or not namespace):  # guessing could waive far more than was meant
        give_up("-n needs a name, and cannot go with -A")
    home = PolicyRef.parse(policy).namespace
    with open_session(
        kubeconfig, context, as_user=as_user, as_groups=as_groups, namespace=namespace or home
    ) as session:
        policies = session.client.list(POLICIES)
        named = targets.resolve(session, target, any_namespace=all_namespaces) if target else None
        waiver = build_waiver(
            policies + list_gates(session, None if policy == "*" else home),
            policy,
            reason=reason,
            expires_at=system_clock() + length,
            target=named,
            namespace=namespace,
            checks=checks or (),
            phases=[parse_phase(phase) for phase in phases or ()],
            users=users or (),
            created_by=session.own_user()["username"],
        )
        limited = beyond_limits(policies, policy, length)
        session.client.create(WAIVERS, waiver.to_json(), strict=True)
        if output is Format.JSON:
            terminal.show_json(json_output.of_waiver(waiver))
        else:
            terminal.show(confirmation(waiver, length, session.command))
        terminal.show([*limited, *not_lifted(session, waiver, policies), *about_missing(session, named)], stderr=True)
        session.name_cluster()
