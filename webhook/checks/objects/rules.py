"""Judging single objects by a check's health rule, CEL rules and script. All that are given must pass."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import orjson

from webhook.api.check import Check
from webhook.checks.context import OUT_OF_TIME, Context, Variables
from webhook.checks.location import Location
from webhook.checks.objects.health import health_of
from webhook.checks.objects.script import ScriptRule, describe_status
from webhook.checks.outcome import PASSED, Outcome, State, errored, failed
from webhook.checks.redaction import redact
from webhook.kube.clusters import RemoteCluster
from webhook.languages.cel import Expression, FieldPath, Template
from webhook.languages.errors import EvaluationError, LimitError
from webhook.languages.lua import Script
from webhook.meta.objects import Json, dig
from webhook.meta.text import shorten

# A long list is parsed one page at a time, so no more objects than this are held at once.
_BATCH = 1000
_MAX_VALUES_SHOWN = 4
_MAX_VALUE_LENGTH = 80
_MAX_RULE_LENGTH = 200


@dataclass(frozen=True, slots=True)
class _Required:
    rule: Expression
    message: Template | None


class Rules:
    def __init__(self, check: Check, location: Location) -> None:
        self._check = check
        script = None if check.script is None else location.at("script").compile(Script, check.script)
        self._script = script and ScriptRule(script, location.at("script"))
        scope = location.scope.including("resource", "metrics")
        self._required: list[_Required] = []
        for index, entry in enumerate(check.require):
            at = location.at("require", index)
            message = at.at("message").compile(Template, entry.message, scope) if entry.message else None
            if rule := at.at("rule").compile(Expression, entry.rule, scope):
                self._required.append(_Required(rule, message))
        self._messages = [required.message for required in self._required if required.message]
        self._alternatives = [
            (entry.name, rule)
            for index, entry in enumerate(check.evaluate_cel)
            if (rule := location.at("evaluateCEL", index, "rule").compile(Expression, entry.rule, scope))
        ]
        rules = [*(required.rule for required in self._required), *(rule for _, rule in self._alternatives)]
        self.is_empty = not (check.require_healthy or self._script or rules)
        self.rule_reads = frozenset(path for rule in rules for path in rule.reads)
        """What the CEL rules read."""
        script_reads = self._script.reads if self._script else frozenset()
        self.reads: frozenset[FieldPath] = self.rule_reads.union(
            script_reads,
            [("resource",)] if check.require_healthy or self._script else [],
            *(message.reads for message in self._messages),
        )
        """What the rules, their messages, the script and the health rule read."""
        self.object_reads = frozenset(path[1:] for rule in rules for path in rule.paths if path[0] == "resource").union(
            self._script.object_paths if self._script else (), [()] if check.require_healthy else ()
        )
        """The fields of an object that can decide its outcome. Messages may read more."""
        self.reads_only_object = all(path[0] == "resource" for path in self.rule_reads | script_reads)

    def judge(
        self, objects: Sequence[Json], variables: Variables, context: Context, cluster: RemoteCluster | None = None
    ) -> list[Outcome]:
        """One outcome for each object, with a message that does not name it.

        Once a limit has been reached, the remaining objects get that error, since each could cost as much again.
        """
        results: list[Outcome | LimitError] = []
        for start in range(0, len(objects), _BATCH):
            results += self._judge_batch(objects[start : start + _BATCH], variables, context, cluster)
            if isinstance(results[-1], LimitError):
                results += [results[-1]] * (len(objects) - len(results))
                break
        return [errored(result) if isinstance(result, LimitError) else result for result in results]

    def message_without_object(self, variables: Variables) -> str:
        """The author's messages that need no `resource`, for a selection that is empty."""
        usable = [message for message in self._messages if all(path[0] != "resource" for path in message.reads)]
        return _fill_what_can_be(usable, variables)

    def _judge_batch(
        self, objects: Sequence[Json], variables: Variables, context: Context, cluster: RemoteCluster | None
    ) -> list[Outcome | LimitError]:
        results: list[Outcome | LimitError] = []
        try:
            for obj in objects:
                if context.out_of_time:
                    raise LimitError(OUT_OF_TIME)
                results.append(self._judge_before_script({**variables, "resource": obj}, context, cluster))
        except LimitError as error:
            results += [copy(error)] * (len(objects) - len(results))  # its traceback would keep the objects in memory
        passing = {index: it for index, it in enumerate(results) if isinstance(it, Outcome) and it.admits}
        if self._script and passing:
            by_script = self._script.judge([objects[index] for index in passing], variables, context)
            for (index, earlier), result in zip(passing.items(), by_script, strict=True):
                # If the script passes too, the rules' message is the one that `expect: None` shows.
                if not (isinstance(result, Outcome) and result.admits and earlier.message):
                    results[index] = result
        return results

    def _judge_before_script(self, variables: Variables, context: Context, cluster: RemoteCluster | None) -> Outcome:
        """Raises LimitError."""
        try:
            reason = (
                self._why_unhealthy(variables["resource"], context, cluster)
                or self._why_unmet(variables)
                or self._why_none_holds(variables)
            )
        except LimitError:
            raise
        except EvaluationError as error:
            return errored(error)
        if reason:
            return failed(reason)
        # With `expect: None`, an object that meets the rules is the fault, and the messages are about that.
        if self._check.expect == "None":
            return Outcome(State.PASS, _fill_what_can_be(self._messages, variables))
        return PASSED

    def _why_unhealthy(self, obj: Json, context: Context, cluster: RemoteCluster | None) -> str:
        if not self._check.require_healthy:
            return ""
        health = health_of(obj, context, status_optional=self._check.status_optional, cluster=cluster)
        return "" if health.is_healthy else describe_status(health.status, health.message)

    def _why_unmet(self, variables: Variables) -> str:
        reasons = []
        for required in self._required:
            try:
                if not holds(required.rule, variables):
                    reasons.append(_explain(required, variables))
            except EvaluationError as error:
                # An earlier rule often guards a later one, and its message is the useful one.
                if not reasons or isinstance(error, LimitError):
                    raise
        return "; ".join(reasons)

    def _why_none_holds(self, variables: Variables) -> str:
        reasons: list[str] = []
        errors: list[EvaluationError] = []
        for name, rule in self._alternatives:
            try:
                if holds(rule, variables):
                    return ""
                reasons.append(f"{name}: {say_false(rule, variables)}")
            except EvaluationError as error:
                reasons.append(f"{name}: {error}")
                errors.append(error)
        if errors:
            # A limit or an unread input must stay recognisable.
            special = (type(error) for error in errors if type(error) is not EvaluationError)
            raise next(special, EvaluationError)("; ".join(reasons))
        return "; ".join(reasons)


def holds(rule: Expression, variables: Variables) -> bool:
    try:
        return rule.holds(variables)
    except EvaluationError as error:
        raise error.within(_quote(rule)) from None


def _explain(required: _Required, variables: Variables) -> str:
    if required.message:
        try:
            if text := _fill(required.message, variables):
                return text
        except EvaluationError as error:
            return f"{say_false(required.rule, variables)} (its message cannot be filled in: {error})"
    return say_false(required.rule, variables)


def _fill(message: Template, variables: Variables) -> str:
    return message.fill(redact(variables), lenient=True).strip()


def _fill_what_can_be(messages: Sequence[Template], variables: Variables) -> str:
    texts = []
    for message in messages:
        with suppress(EvaluationError):
            texts.append(_fill(message, variables))
    return "; ".join(filter(None, texts))


def say_false(rule: Expression, variables: Variables) -> str:
    return f"{_quote(rule)} is false{_values_read(rule, variables)}"


def say_true(rule: Expression, variables: Variables) -> str:
    return f"{_quote(rule)} is true{_values_read(rule, variables)}"


def _values_read(rule: Expression, variables: Variables) -> str:
    variables = redact(variables)
    values = [
        f"{'.'.join(path)} is {shorten(_literal(value), _MAX_VALUE_LENGTH)}"
        for path in sorted(rule.reads)
        if isinstance(value := dig(variables.get(path[0]), *path[1:]), str | int | float)
    ]
    return f" ({', '.join(values[:_MAX_VALUES_SHOWN])})" if values else ""


def _literal(value: str | float) -> str:
    return f"{value:.6g}" if isinstance(value, float) else orjson.dumps(value).decode()


def _quote(rule: Expression) -> str:
    return f"`{shorten(' '.join(rule.source.split()), _MAX_RULE_LENGTH)}`"
