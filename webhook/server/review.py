"""Reading an AdmissionReview, and the time that the API server allows for it."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl

import orjson

from webhook.meta.objects import dig
from webhook.policy.request import Request

# The API server accepts objects of 3 MiB, and an update carries two.
MAX_BYTES = 7 * 1024 * 1024
MAX_DEPTH = 250

_UID = re.compile(rb'"request"\s*:\s*\{\s*"uid"\s*:\s*"([-\w]{1,64})"')
_DEFAULT_TIMEOUT = 30  # the most that a webhook's timeoutSeconds can be


class BadReviewError(Exception):
    """`uid` is set if the review can still be denied properly. Otherwise `failurePolicy: Ignore` would admit it."""

    def __init__(self, message: str, body: bytes) -> None:
        super().__init__(message)
        found = _UID.search(body[:512])
        self.uid = found[1].decode() if found else None


def parse(body: bytes) -> Request:
    """Raises BadReviewError."""
    try:
        review = orjson.loads(body)
        # orjson refuses to write more than 254 levels, so this checks the depth without a walk in Python.
        if body.count(b"{") + body.count(b"[") > MAX_DEPTH:
            orjson.dumps([[[[review]]]])
    except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
        deep = isinstance(error, orjson.JSONEncodeError) or "depth" in error.msg or "recursion" in error.msg
        cause = f"nested more than {MAX_DEPTH} levels deep" if deep else "not valid JSON"
        raise BadReviewError(f"the review is {cause}", body) from None

    request = dig(review, "request")
    if dig(review, "apiVersion") != "admission.k8s.io/v1" or not isinstance(dig(request, "uid"), str):
        raise BadReviewError("the body is not an admission.k8s.io/v1 AdmissionReview with a request.uid", body)
    operation, user = request.get("operation"), request.get("userInfo") or {}
    if operation not in ("CREATE", "UPDATE", "DELETE") or not isinstance(user, dict):
        raise BadReviewError("the review needs an operation of CREATE, UPDATE or DELETE, and a userInfo", body)
    fields = {"CREATE": ["object"], "UPDATE": ["object", "oldObject"], "DELETE": ["oldObject"]}[operation]
    for field in fields:
        if not isinstance(dig(request, field, "metadata"), dict) or not isinstance(dig(request, field, "kind"), str):
            raise BadReviewError(f"the review's {field} is not an object with a kind and metadata", body)
    return Request(
        operation=operation,
        target=request[fields[0]],
        old_target=request["oldObject"] if operation == "UPDATE" else None,
        user_info={"username": "", "groups": [], **user},
        dry_run=bool(request.get("dryRun")),
        subresource=request.get("subResource") or "",
        uid=request["uid"],
        sent_version=str(dig(request, "requestKind", "version", default="")),
        resource=str(dig(request, "resource", "resource", default="")),
    )


@lru_cache(2 * _DEFAULT_TIMEOUT)
def timeout_in(query: bytes) -> int:
    return parse_timeout(dict(parse_qsl(query.decode("latin-1"))).get("timeout"))


def parse_timeout(text: str | None) -> int:
    """The API server's `?timeout=`: the seconds that are left, rounded up."""
    found = re.fullmatch(r"([0-9]{1,2})s", text or "")
    return min(int(found[1]), _DEFAULT_TIMEOUT) if found else _DEFAULT_TIMEOUT
