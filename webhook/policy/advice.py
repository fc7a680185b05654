"""Warnings about a policy that compiles but may not do what its author thinks."""

import re
from collections.abc import Iterator
from datetime import timedelta

from webhook.api.check import Check
from webhook.api.policy import CHECK_LISTS, GateSpec
from webhook.api.run import Phase
from webhook.checks.check import CompiledCheck
from webhook.checks.kinds import timeout_path
from webhook.checks.location import FieldError
from webhook.checks.shape import written_fields
from webhook.languages.cel import FieldPath
from webhook.meta.objects import POD, dig
from webhook.meta.times import format_duration
from webhook.policy.compiled import Policy
from webhook.policy.revision import format_pointer

_MAP_IN_ANY_ORDER = re.compile(
    r"\$\[\[(?:(?!\]\]).)*\.(?:labels|annotations|data|matchLabels|nodeSelector)\.(?:map|filter|transformList)\("
    r"(?:(?!\]\]|\.sort).)*\]\]"
)


def advise(policy: Policy) -> list[FieldError]:
    warnings = [*policy.warnings, *_about_policy(policy), *_about_overrides(policy)]
    for phase, field in CHECK_LISTS.items():
        if phase.gates and policy.may_deny:
            warnings += _about_timeouts(policy, phase)
        for index, check in enumerate(policy.checks[phase]):
            warnings += (
                FieldError(("spec", field, index, *path), text) for path, text in _about_check(policy, phase, check)
            )
    return warnings


def _about_policy(policy: Policy) -> Iterator[FieldError]:
    spec, scope = policy.spec, policy.scope
    resources = ("spec", "match", "resources")
    if POD in scope.kinds:
        yield FieldError(resources, "a gate on Pods binds users only: evictions (kubectl drain) and controllers pass")
    wide = not (scope.namespaces or scope.names or scope.namespace_selector or scope.object_selector)
    if wide and spec.failure_policy == "Fail" and scope.kinds & {POD, ("", "Node"), ("coordination.k8s.io", "Lease")}:
        yield FieldError(resources, "while Holdfast is down, this refuses such writes in the whole cluster; narrow it")
    if spec.action != "Deny" and spec.failure_policy == "Fail":
        text = f"{spec.action} still refuses requests while Holdfast is down, unless failurePolicy is Ignore"
        yield FieldError(("spec", "action"), text)
    if spec.pre_delete_checks and not spec.deletion_protection:
        text = "whoever deletes this policy with what it guards, as helm uninstall does, skips its preDeleteChecks"
        yield FieldError(("spec", "deletionProtection"), f"{text}; set deletionProtection: true")
    if spec.post_delete_checks and scope.home:
        text = "these cannot run once the Namespace goes, because the Gate and its account go with it"
        yield FieldError(("spec", "postDeleteChecks"), f"{text}; for that, ask an admin for a GatePolicy")


def _about_overrides(policy: Policy) -> Iterator[FieldError]:
    taken: set[str] = set()
    for index, override in enumerate(policy.overrides):
        for position, name in enumerate(override.namespaces):
            path = ("spec", "overrides", index, "namespaces", position)
            if name in taken:
                yield FieldError(path, f"an earlier override names {name}, and the first that matches counts")
            elif not policy.scope.may_gate_in(name):
                yield FieldError(path, f"this policy does not match namespace {name}")
        taken.update(() if override.namespace_selector else override.namespaces)


def _about_timeouts(policy: Policy, phase: Phase) -> Iterator[FieldError]:
    max_wait = policy.spec.max_wait
    if not max_wait:
        return  # the author chose not to wait at all
    path = ("spec", CHECK_LISTS[phase])
    advice = f"longer than maxWait ({format_duration(max_wait)}), so a command may give up first; raise maxWait"
    too_long, total = [], timedelta()
    for index, check in enumerate(policy.checks[phase]):
        if check.asks_people:
            continue  # no request is held for it
        steps = timeout_path(written_fields(check.source))
        if check.timeout > max_wait:
            too_long.append(FieldError((*path, index, *steps), f"{format_duration(check.timeout)} is {advice}"))
        # A default says nothing about how long the check takes, and any two Jobs would get this warning.
        if dig(check.source.model_dump(mode="json", by_alias=True, exclude_unset=True), *steps):
            total += check.timeout
    yield from too_long
    if total > max_wait and not too_long:
        yield FieldError(path, f"the timeouts add up to {format_duration(total)}, which is {advice}")


def _about_delete_check(spec: GateSpec, phase: Phase, check: Check) -> Iterator[tuple[FieldPath, str]]:
    needs_object = check.resource_name or check.require_healthy
    if check.kind and needs_object and check.expect == "All" and check.when_empty is None:
        yield (), f"passes if there is no such {check.kind}; write whenEmpty: Fail, or whenEmpty: Pass if you mean that"
    waits_for_pods = check.expect == "None" or (check.expect == "All" and check.timeout and not check.require_healthy)
    if spec.release and phase.gates and (check.group, check.kind) == POD and waits_for_pods:
        text = "a wait for the release's own Pods to stop is a deadlock: no member is deleted until this passes"
        yield (), f"{text}; move the check to a policy without release"


def _about_check(policy: Policy, phase: Phase, check: CompiledCheck) -> Iterator[tuple[FieldPath, str]]:
    if phase.deletes:
        yield from _about_delete_check(policy.spec, phase, check.source)
    if len(check.source.evaluate_cel) > 1:
        yield ("evaluateCEL",), "one true rule is enough to pass; use require if all must hold"
    if check.field and check.remembered and phase.gates and not policy.may_deny:
        yield (check.field,), f"this {check.noun} never runs, because the action is {policy.spec.action}"
    scope = policy.scope
    if check.leaves in scope.kinds and phase is not Phase.PRE_DEPLOY and not (scope.object_selector or scope.names):
        text = "this policy matches the kind of object that it keeps, so each may need a run that creates another"
        yield (), f"{text}; add an objectSelector that leaves them out"
    if phase.gates and check.takes_time and _lists_a_map(check):
        yield (), "a template lists a map, whose order varies, so a retry may start a second run; add .sort()"
    reads = check.rule_reads | (check.when.reads if check.when else set())
    if phase is Phase.PRE_DEPLOY:
        for path in sorted(path for path in reads if _escapes_revision(policy, path)):
            steps = tuple(step for step in path[1:] if step)
            text = f"reads {'.'.join(steps)}, which can change without a deploy"
            yield (), f"{text}; add {format_pointer(steps)} to includeFields"
    from_run = check.remembered or phase is Phase.POST_DELETE or (check.timeout and phase is Phase.PRE_DEPLOY)
    reads_data = any(path[:2] == ("target", "data") for path in check.input_reads)
    if from_run and reads_data and ("", "Secret") in scope.kinds:
        yield (), "reads a Secret's data, which a run never holds"


def _lists_a_map(check: CompiledCheck) -> bool:
    written = check.source.model_dump_json(exclude={"require"})
    variables = [f"$[[ {' '.join(variable.source.split())} ]]" for variable in check.variables_read]
    return any(map(_MAP_IN_ANY_ORDER.search, [written, *(variables if "$[[" in written else ())]))


def _escapes_revision(policy: Policy, path: FieldPath) -> bool:
    if path[:2] != ("target", "metadata") or path[2:3] not in (("labels",), ("annotations",)):
        return False
    read = tuple(step for step in path[1:] if step)
    # Testing that the map exists only guards a read of one of its keys.
    if len(read) == 2 and not path[-1]:
        return False
    return not any(read[: len(pointer)] == pointer for pointer in policy.revisions.included)
