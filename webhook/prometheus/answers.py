"""From the bytes of an answer to its values."""

from collections.abc import Collection
from typing import Any

import orjson

from webhook.endpoints.call import MAX_BYTES, masked
from webhook.meta.objects import dig

UNAVAILABLE = (502, 503, 504)
_MAX_QUOTED = 300


class AnswerError(Exception):
    """The server answered, but not with values. The text follows the server's name."""


def series_in(status: int, body: bytes, credentials: Collection[str]) -> list[float]:
    if status in (401, 403):
        raise AnswerError(f"refused the credentials (HTTP {status}); check secretRef")
    if 300 <= status < 400:
        raise AnswerError(f"answered with a redirect (HTTP {status}), which is not followed; use the final URL")
    if status == 200 and len(body) > MAX_BYTES:
        raise AnswerError(f"answered with more than {MAX_BYTES >> 20} MiB; aggregate the query to one series")
    try:
        answer = orjson.loads(body)
    except orjson.JSONDecodeError:
        answer = None
    detail = f": {_quoted(error, credentials)}" if (error := dig(answer, "error")) else ""
    if status in UNAVAILABLE:
        raise AnswerError(f"is unavailable (HTTP {status}){detail}")
    if dig(answer, "status") == "error":
        raise AnswerError(f"refused the query (HTTP {status}){detail}")
    if status != 200 or dig(answer, "status") != "success":
        raise AnswerError(f"did not answer like a query API (HTTP {status}); check url and path")
    if warning := _incompleteness(answer):
        raise AnswerError(f"warns that the result is incomplete: {_quoted(warning, credentials)}")
    return _values(dig(answer, "data", "resultType"), dig(answer, "data", "result", default=[]))


def _incompleteness(answer: Any) -> Any:
    if dig(answer, "isPartial"):
        return "isPartial is set"  # VictoriaMetrics' way to say so
    warnings = dig(answer, "warnings", default=[])
    if not isinstance(warnings, list):
        return warnings
    # Before it had `infos`, Prometheus put its advice on style here too.
    return next((warning for warning in warnings if not str(warning).startswith("PromQL info:")), None)


def _values(result_type: Any, result: Any) -> list[float]:
    if result_type in ("matrix", "string"):
        raise AnswerError(f"returned a {result_type}; the query must give a scalar or an instant vector")
    if result_type == "scalar":
        return [_number(result)]
    if result_type != "vector" or not isinstance(result, list):
        raise AnswerError("did not answer like a query API; check url and path")
    if any(dig(series, "histogram") for series in result):
        raise AnswerError("returned a histogram; reduce it to a number, as with histogram_quantile()")
    return [_number(dig(series, "value")) for series in result]


def _number(sample: Any) -> float:
    match sample:
        case [_, str(value)]:
            try:
                return float(value)
            except ValueError:
                pass
    raise AnswerError("returned a sample that is not a number")


def _quoted(said: Any, credentials: Collection[str]) -> str:
    """What the server said, fit for a message. A proxy's error may echo the request's headers."""
    text = masked(said if isinstance(said, str) else "(not text)", credentials)
    line = "".join(character if character.isprintable() else " " for character in text[:_MAX_QUOTED])
    return line + ("..." if len(text) > _MAX_QUOTED else "")
