"""AdmissionReview out. Every answer is built here, so none can miss these rules.

With force on, kubectl, Argo CD and Flux answer a 409, a 422 or talk of immutability by deleting the live object, and
several clients take a 404 on a delete for success. So a refusal is 403 or 429, and that wording never leaves.
The one exception is AlreadyExists for a create, which is what the API server itself would answer.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import orjson

from webhook.admission.decision import Verdict
from webhook.api.run import Target
from webhook.meta.objects import Json
from webhook.meta.text import printable, shorten

MAX_MESSAGE_LENGTH = 8192
ANSWER_MARGIN = 1.5
"""Seconds kept for the answer. The API server rounds up the time that is left, and treats an overrun as a failure."""
NOTHING_CHANGED = "Nothing has been changed, and it is safe to repeat this command."
# Past 4,096 characters in all, the API server cuts every warning to 256.
_MAX_WARNINGS, _MAX_WARNING_LENGTH = 6, 640
_IMMUTABLE = re.compile(r"(?<=is\s)immutable|immutable(?=\sfield)", re.IGNORECASE)
_REFUSALS = {Verdict.DENY: (403, "Forbidden"), Verdict.WAIT: (429, "TooManyRequests")}
_ALREADY_EXISTS = 409, "AlreadyExists"


@dataclass(frozen=True, slots=True)
class Answer:
    verdict: Verdict
    message: str = ""
    warnings: Sequence[str] = ()
    retry_after: int | None = None
    """For Wait. With it, client-go sends the request again by itself."""
    audit: Mapping[str, str] = field(default_factory=dict)
    exists: Target | None = None
    """For Deny. The object that a create names is there already, and the client is told as the API server would."""


def encode(uid: str, answer: Answer) -> bytes:
    response: Json = {"uid": uid, "allowed": answer.verdict is Verdict.ADMIT}
    if refusal := _REFUSALS.get(answer.verdict):
        if answer.exists:
            refusal = _ALREADY_EXISTS
        message = shorten(_harmless(printable(answer.message)), MAX_MESSAGE_LENGTH)
        response["status"] = {"status": "Failure", "code": refusal[0], "reason": refusal[1], "message": message}
        if answer.exists:
            response["status"]["details"] = answer.exists.model_dump(include={"group", "kind", "name"})
        if answer.verdict is Verdict.WAIT and answer.retry_after:
            response["status"]["details"] = {"retryAfterSeconds": answer.retry_after}
    if answer.warnings:
        response["warnings"] = _warnings(answer.warnings)
    if answer.audit:
        response["auditAnnotations"] = answer.audit
    return orjson.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})


def _harmless(text: str) -> str:
    return _IMMUTABLE.sub("unchangeable", text)


def _warnings(texts: Sequence[str]) -> list[str]:
    # A warning is an HTTP header: the API server drops one that has a newline.
    lines = [shorten(_harmless(" ".join(printable(text).split())), _MAX_WARNING_LENGTH) for text in texts]
    hidden = len(lines) - _MAX_WARNINGS
    return [*lines[:_MAX_WARNINGS], f"and {hidden} more warnings"] if hidden > 0 else lines
