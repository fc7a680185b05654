"""The commands that a denial suggests. Whoever may write an object in a namespace can run them with `edit` there."""

from collections.abc import Iterable

from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Target
from webhook.policy.compiled import Policy


def how_to_rerun(run: GateRun) -> str:
    """Continues `or `. Outside a namespace there is no GateResult, so only an admin can, as after a rejection."""
    if (namespace := _namespace_with_results(run.spec.target)) and not run.status.stands_until:
        return f"after: holdfast rerun {run.name} -n {namespace}"
    return f"after an admin runs: holdfast rerun {run.name}"


def how_to_read_log(run: GateRun) -> str:
    """A line of its own, if the run's GateResult has more of the log than the denial."""
    check, namespace = run.status.current_check, _namespace_with_results(run.spec.target)
    statuses: list[CheckStatus | ClusterStatus] = [check, *check.clusters] if check else []
    if namespace and any(each.show_log and each.log not in (None, each.log_tail) for each in statuses):
        return f"\nFor the start of its log: holdfast logs {run.name} -n {namespace}"
    return ""


def how_to_inspect(run: GateRun) -> str:
    namespace = _namespace_with_results(run.spec.target)
    return f"To see who asked for what: holdfast status {run.name}" + (f" -n {namespace}" if namespace else "")


def how_to_follow(targets: Iterable[Target]) -> str:
    namespaces = set(map(_namespace_with_results, targets))
    if len(namespaces) == 1 and all(namespaces):
        return f"To follow it: holdfast status --watch -n {namespaces.pop()}"
    return "An admin can follow it with: holdfast status --watch"


def as_arguments(target: Target) -> list[str]:
    """The arguments that name it in a command."""
    kind = f"{target.kind.lower()}.{target.group}" if target.group else target.kind.lower()
    return [f"{kind}/{target.name}", *(("-n", target.namespace) if target.namespace else ())]


def _namespace_with_results(target: Target) -> str:
    """A Namespace that is only being created cannot hold any yet."""
    return target.own_namespace if target.uid else target.namespace


def or_waive(policy: Policy) -> str:
    """Continues a sentence that says what else to do."""
    return ", or ask an admin to run: holdfast waive" if policy.waiver_limits.allowed else ""
