"""From a check's `use` and its GateTemplate to a check like any other."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from webhook.api.check import Check, Use
from webhook.api.policy import CHECK_LISTS
from webhook.api.schema import schema_of
from webhook.api.template import GateTemplate, GateTemplateSpec
from webhook.checks.check import CompiledCheck
from webhook.checks.fleet.template import CLUSTER
from webhook.checks.kinds import timeout_path
from webhook.checks.location import FieldError, Location, Path
from webhook.checks.shape import refuse_repeats, written_fields
from webhook.languages.cel import Expression, has_template
from webhook.meta.objects import Json, dig
from webhook.meta.times import format_duration
from webhook.policy.inlining import Inliner
from webhook.policy.parameters import Argument, compile_argument, scope_with
from webhook.policy.validation import validation_problems

FindTemplate = Callable[[str], Json | None]
Compile = Callable[[Check, Location], CompiledCheck]

_BESIDE_USE = {"name", "when", "cascade", "timeout", "use"}
IN_TEMPLATE = ("spec", "check")


class MissingTemplateError(FieldError):
    """It shuts the gate, but is no reason to refuse the policy: the template may come later in the same apply."""

    __slots__ = ()


def no_templates(_: str) -> None:
    """For a caller that needs only a policy's match and settings."""


def templates_named(policy: Json) -> set[str]:
    """Of a stored policy, without compiling it."""
    checks = (check for field in CHECK_LISTS.values() for check in dig(policy, "spec", field, default=()))
    return {name for check in checks if (name := dig(check, "use", "template"))}


def parse_template(obj: Json, root: Location) -> GateTemplateSpec | None:
    try:
        spec = GateTemplate.model_validate(obj).spec
    except ValidationError as error:
        root.problems.extend(validation_problems(error, schema_of(GateTemplate)))
        return None
    refuse_repeats([parameter.name for parameter in spec.parameters], root.at("spec", "parameters"))
    return None if root.problems else spec


def compile_use(check: Check, template: Json | None, location: Location, compile_it: Compile) -> CompiledCheck:
    """Problems in the template's check are reported at `use`, each with its place in the template."""
    assert check.use
    name, at = check.use.template, location.at("use")
    for field in sorted(written_fields(check).keys() - _BESIDE_USE):
        location.at(field).report("cannot be combined with use; give the template a parameter for it")
    inside = replace(location, problems=[], warnings=[])
    compiled = None
    if template is None:
        location.problems.append(MissingTemplateError((*at.path, "template"), f"there is no GateTemplate {name}"))
    elif spec := parse_template(template, whole := Location()):
        compiled = _compile_resolved(check, spec, location, inside, compile_it)
    else:
        at.report(f"GateTemplate {name} is not valid: {whole.problems[0]}")
    for found, tell in ((inside.problems, at.report), (inside.warnings, at.warn)):
        for problem in found:
            path = (*IN_TEMPLATE, *problem.path[len(location.path) :])
            tell(f"in GateTemplate {name}, {replace(problem, path=path)}")
    return compiled or compile_it(Check(name=check.name, cascade=check.cascade), Location())


def _compile_resolved(
    check: Check, spec: GateTemplateSpec, location: Location, inside: Location, compile_it: Compile
) -> CompiledCheck | None:
    assert check.use
    before = len(location.problems)
    if spec.check.get("clusters") or spec.check.get("clusterSelector"):
        location = replace(location, scope=location.scope.including(CLUSTER))
    if check.when is not None:
        location.at("when").compile(Expression, check.when, location.scope)
    # With expressions of its own, so that a check reads only what the parameters that it uses do.
    arguments = list(_arguments(check.use, spec, replace(location.at("use"), expressions=[])))
    if len(location.problems) > before:
        return None
    inside = replace(inside, scope=scope_with(arguments, location.scope))
    written = Inliner(arguments, inside).inline(spec.check)
    resolved = as_check(_with_settings_of(check, written), inside)
    return compile_it(resolved, inside) if resolved else None


def _arguments(use: Use, spec: GateTemplateSpec, location: Location) -> Iterator[Argument]:
    known = [parameter.name for parameter in spec.parameters]
    for name in sorted(use.with_.keys() - known):
        nearest = get_close_matches(name, known, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(known) or 'none'}"
        location.at("with", name).report(f"GateTemplate {use.template} has no such parameter; {hint}")
    for parameter in spec.parameters:
        at, given = location.at("with", parameter.name), use.with_.get(parameter.name)
        if given is None and parameter.default is None:
            described = f": {parameter.description}" if parameter.description else ""
            at.report(f"is required by GateTemplate {use.template}{described}")
        else:
            yield compile_argument(parameter, parameter.default if given is None else given, at)


def _with_settings_of(check: Check, written: Json) -> Json:
    """What the policy says beside `use`. Its `when` and the template's must both hold."""
    written = written | {"name": check.name}
    if check.when is not None:
        own = written.get("when")
        written["when"] = check.when if own is None else f"({check.when}\n) && ({own}\n)"
    if "cascade" in check.model_fields_set:
        written["cascade"] = check.cascade
    if check.timeout is not None:
        *outer, field = timeout_path(written)
        if isinstance(settings := dig(written, *outer), dict):
            settings[field] = format_duration(check.timeout)
    return written


def as_check(written: Json, location: Location) -> Check | None:
    if "use" in written:
        location.at("use").report("a template cannot use another")
        return None
    try:
        return Check.model_validate(written)
    except ValidationError as error:
        for problem in validation_problems(error, schema_of(Check)):
            value = _at(written, problem.path)
            is_template = isinstance(value, str) and has_template(value)
            location.at(*problem.path).report("takes only literal parameters" if is_template else problem.message)
    return None


def _at(value: Any, path: Path) -> Any:
    with suppress(LookupError, TypeError):
        for step in path:
            value = value[step]
        return value
    return None
