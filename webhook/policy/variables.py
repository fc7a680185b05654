"""Compiling `spec.variables`."""

from collections.abc import Sequence
from dataclasses import replace

from webhook.api.policy import Variable
from webhook.checks.location import Location
from webhook.checks.shape import refuse_repeats
from webhook.languages.cel import Definition, Expression, define


def with_variables(location: Location, variables: Sequence[Variable]) -> Location:
    """`location`, which is a policy's `spec`, with its variables in scope. Each one sees only those before it."""
    refuse_repeats([variable.name for variable in variables], location.at("variables"))
    for index, variable in enumerate(variables):
        at = location.at("variables", index, "expression")
        expression = at.compile(Expression, variable.expression, location.scope)
        definition = define(variable.name, expression) if expression else Definition(variable.name, "", tree=None)
        location = replace(location, scope=location.scope.defining(definition))
    return location
