"""CEL values as text."""

import base64
import json
import math
from datetime import UTC, datetime, timedelta
from typing import Any

MAX_JSON_LENGTH = 200

_TYPE_NAMES = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a double",
    str: "a string",
    bytearray: "bytes",
    list: "a list",
    dict: "a map",
    datetime: "a timestamp",
    timedelta: "a duration",
}
_MICROSECONDS = {"h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1_000, "us": 1}


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "a type")


def scalar_text(value: Any) -> str | None:
    """None for a value that has no natural text: null, bytes, a list, a map or a type."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float():
            return _double_text(value)
        case datetime():
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case timedelta():
            return _duration_text(value)
    return None


def bounded_json(value: Any) -> str:
    text = json.dumps(_as_json(value), separators=(",", ":"), ensure_ascii=False, sort_keys=True)
    return truncate(text, MAX_JSON_LENGTH)


def truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def _as_json(value: Any) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case dict():
            return {scalar_text(key): _as_json(item) for key, item in value.items()}
        case list():
            return [_as_json(item) for item in value[:MAX_JSON_LENGTH]]
        case bytearray():
            return base64.b64encode(value).decode()
    return scalar_text(value) or str(value)


def _double_text(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "+Inf" if value > 0 else "-Inf"
    return repr(value).removesuffix(".0")


def _duration_text(value: timedelta) -> str:
    """Such as `1s500ms`, which Go, CEL and PromQL all read. PromQL refuses the `1.5s` of `format_duration`."""
    rest = abs(value) // timedelta(microseconds=1)
    text = "-" if value < timedelta() else ""
    for unit, size in _MICROSECONDS.items():
        count, rest = divmod(rest, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"
