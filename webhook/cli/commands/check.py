"""`holdfast check`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from webhook.api.names import SYSTEM_NAMESPACE
from webhook.cli.file_commands import GivenMetrics, GivenPolicies, Sender, SenderGroups, print_result, reading_input
from webhook.cli.options import (
    NO,
    YES,
    Files,
    Format,
    KubeconfigOption,
    KubeContext,
    Libraries,
    Now,
    Output,
    SystemNamespace,
    parse_now,
    talking_to_cluster,
)


def main(
    files: Files,
    policies: GivenPolicies = None,
    state: Annotated[
        list[Path] | None, typer.Option("--state", help="Objects that stand in for the cluster. Repeatable.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Judge deleting the objects, not applying them.")] = False,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="For objects that name none.")
    ] = None,
    user: Sender = None,
    groups: SenderGroups = None,
    metrics: GivenMetrics = None,
    now: Now = None,
    libraries: Libraries = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    kubeconfig: KubeconfigOption = None,
    context: KubeContext = None,
    output: Output = Format.TEXT,
) -> None:
    """Show the decision that applying or deleting objects would get, short of Jobs."""
    from webhook.admission.decision import Verdict
    from webhook.offline import check as checking
    from webhook.offline.metrics import parse_flags
    from webhook.offline.requests import DEFAULT_USER, user_info

    with reading_input(), nullcontext() if state else talking_to_cluster():
        options = checking.CheckOptions(
            manifests=files,
            policies=policies or (),
            state=state or (),
            libraries=libraries or (),
            metrics=parse_flags(metrics or ()),
            delete=delete,
            namespace=namespace,
            user_info=user_info(user or DEFAULT_USER, groups or ()),
            now=parse_now(now),
            system_namespace=system_namespace,
            kubeconfig=kubeconfig,
            context=context,
        )
        previews = checking.check(options)
    admitted = all(preview.verdict is Verdict.ADMIT for preview in previews)
    lines = [line for preview in previews for line in preview.lines()]
    print_result(output, lines, {"admitted": admitted, "items": [preview.to_json() for preview in previews]})
    raise typer.Exit(YES if admitted else NO)
