"""The reference page for the resources, written from the same models as the CRDs."""

from collections.abc import Iterator

from pydantic import BaseModel

from webhook.api.approval import GateApproval
from webhook.api.check import Check
from webhook.api.policy import CHECK_LISTS, GatePolicy
from webhook.api.result import GateResult
from webhook.api.run import GateRun
from webhook.api.schema import schema_of
from webhook.api.template import GateTemplate
from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json

_INTRODUCTION = """\
# Resource reference

<!-- Generated from webhook/api by `python3 -m hack.generate`. -->

All kinds are in `holdfast.dev/v1alpha1`. Gate and GateResult are namespaced, and the others are cluster-scoped.
`kubectl get holdfast` lists them, and `kubectl explain` has this text too. A duration is written like `90s`, `5m` or
`1h30m`. A policy's name has at most 63 characters.
"""
_GATE = """\
## Gate

A [team's own policy](teams.md), in its namespace. It has the fields of a GatePolicy, without `spec.match.namespaces`
and `spec.match.namespaceSelector`. `spec.deletionProtection` is true by default.
"""
_AS_IN_KUBERNETES = ("namespaceSelector", "objectSelector", "conditions")


def render() -> str:
    sections = [
        _section("GatePolicy", GatePolicy),
        _section("A check", Check, "An item of any of a policy's four lists. See [Writing checks](checks.md)."),
        _GATE,
        _section("GateTemplate", GateTemplate),
        _section("GateWaiver", GateWaiver),
        _section("GateApproval", GateApproval),
        _section("GateRun", GateRun),
        _section("GateResult", GateResult),
    ]
    return "\n".join((_INTRODUCTION, *sections))


def _section(title: str, model: type[BaseModel], summary: str = "") -> str:
    schema = schema_of(model)
    rows = [
        row for name in ("spec", "status") for row in _rows(schema["properties"].get(name, {}), f"{name}.")
    ] or _rows(schema, "")
    table = ["| Field | Type | Default | Meaning |", "|---|---|---|---|", *rows]
    return "\n".join((f"## {title}", "", summary or schema["description"], "", *table, ""))


def _rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else _code(field.get("default", ""))
        is_checks = name in CHECK_LISTS.values()
        kind = "list of [checks](#a-check)" if is_checks else _type(field)
        yield f"| `{prefix}{name}` | {kind} | {default} | {field['description']} |"
        if not is_checks and name not in _AS_IN_KUBERNETES:
            yield from _rows(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(map(_code, field["enum"]))
    if "items" in field:
        return "list" if "properties" in field["items"] else f"list of {_type(field['items'])}"
    if field.get("format") == "date-time":
        return "time"
    if "ms|s|m|h" in field.get("pattern", ""):
        return "duration"
    return "map" if isinstance(field.get("additionalProperties"), dict) else str(field.get("type", "any"))


def _code(value: object) -> str:
    return "" if value == "" else f"`{str(value).lower() if isinstance(value, bool) else value}`"
