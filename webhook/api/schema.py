"""A model's JSON Schema."""

from datetime import timedelta

from pydantic import BaseModel, TypeAdapter

from webhook.meta.objects import Json
from webhook.meta.times import DURATION_PATTERN, format_duration


def schema_of(model: type[BaseModel]) -> Json:
    """The model's JSON Schema with no references and no nulls, as structural schemas require."""
    root = model.model_json_schema(by_alias=True)

    def inline(node: Json) -> Json:
        node = dict(node)
        if "anyOf" in node:
            (only,) = (child for child in node.pop("anyOf") if child.get("type") != "null")
            return inline(only | node)
        if "$ref" in node:
            referred = root["$defs"][node.pop("$ref").rpartition("/")[2]]
            return inline(referred | node)
        for noise in ("title", "$defs"):
            node.pop(noise, None)
        if node.get("default") is None:
            node.pop("default", None)
        # pydantic writes a duration's default in ISO 8601.
        if node.get("pattern") == DURATION_PATTERN and str(node.get("default")).startswith("P"):
            node["default"] = format_duration(TypeAdapter(timedelta).validate_python(node["default"]))
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        if "properties" in node:
            node["properties"] = {name: inline(child) for name, child in node["properties"].items()}
        for child in ("items", "additionalProperties"):
            if isinstance(node.get(child), dict):
                node[child] = inline(node[child])
        return node

    return inline(root)
