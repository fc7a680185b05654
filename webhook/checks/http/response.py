"""An answer as rules and scripts see it, and as messages describe it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from webhook.endpoints import MAX_BYTES, Answer
from webhook.endpoints.call import masked
from webhook.languages.cel.inputs import MAX_DEPTH
from webhook.meta.objects import Json
from webhook.meta.text import shorten

_MAX_QUOTED = 300


def why_not_judged(answer: Answer) -> str | None:
    """Continues `SERVER answered HTTP STATUS`. No rule sees such an answer, since one could pass on what it lacks."""
    if 300 <= answer.status < 400:
        return "a redirect, which is not followed; use the final URL"
    if answer.body is None:
        return "and then broke off"
    if len(answer.body) > MAX_BYTES:
        return f"with more than the {MAX_BYTES >> 20} MiB that a check reads"
    if answer.headers.get("content-encoding", "identity").lower() not in ("", "identity"):
        return "with a compressed body, which is not read; send the header Accept-Encoding: identity"
    return None


def response_of(answer: Answer) -> Json:
    body = (answer.body or b"").decode("utf-8-sig", errors="replace")
    response = {"status": answer.status, "headers": dict(answer.headers), "body": body}
    with suppress(orjson.JSONDecodeError):
        response["json"] = orjson.loads(body)
    return response


def without_credentials(value: Any, credentials: Sequence[str], depth: int = 0) -> Any:
    """Masks them in a response. It works on the parsed strings, because JSON can spell one text in several ways."""
    if depth > MAX_DEPTH:
        return None
    match value:
        case str():
            return masked(value, [*credentials, *(orjson.dumps(text).decode()[1:-1] for text in credentials)])
        case list():
            return [without_credentials(item, credentials, depth + 1) for item in value]
        case dict():
            return {
                masked(key, credentials) if depth else key: without_credentials(item, credentials, depth + 1)
                for key, item in value.items()
            }
    return value


def excerpt(response: Json) -> str:
    """The body on one line. An endpoint often says there why it refuses."""
    return shorten(" ".join(response["body"].split()), _MAX_QUOTED)
