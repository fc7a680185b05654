"""JSON Schemas for editors, generated from the models."""

import json

from pydantic import BaseModel

from webhook.api.policy import Gate, GatePolicy
from webhook.api.schema import schema_of
from webhook.api.template import GateTemplate
from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json
from webhook.offline.files import InputError
from webhook.offline.testing.model import GateTest

MODELS: dict[str, type[BaseModel]] = {
    model.__name__.lower(): model for model in (GatePolicy, Gate, GateTemplate, GateWaiver, GateTest)
}
_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}


def schema_text(kind: str | None) -> str:
    """Without a kind, one schema that goes by each document's `kind`."""
    if kind is not None and kind.lower() not in MODELS:
        raise InputError(f"there is no schema for {kind}; use one of {', '.join(_kinds())}")
    schema = _any_kind() if kind is None else _one_kind(MODELS[kind.lower()])
    return json.dumps(_DRAFT | schema, indent=2)


def _kinds() -> list[str]:
    return [model.__name__ for model in MODELS.values()]


def _one_kind(model: type[BaseModel]) -> Json:
    schema = schema_of(model)
    if "status" in schema["properties"]:
        schema["properties"]["status"] = {"type": "object", "description": "Written by Holdfast."}
    return {"title": model.__name__} | schema


def _any_kind() -> Json:
    return {
        "title": "Holdfast",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": _kinds()}},
        "allOf": [
            {"if": {"properties": {"kind": {"const": model.__name__}}}, "then": _one_kind(model)}
            for model in MODELS.values()
        ],
    }
