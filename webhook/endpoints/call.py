"""One request and its answer, and the checks on what a policy puts in a request."""

import base64
import re
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from webhook.api.base import SecretRef
from webhook.kube.tls import client_context
from webhook.meta.urls import parse_url

if TYPE_CHECKING:
    from urllib3.util import Url

MAX_BYTES = 1024 * 1024
"""Of a body, in either direction."""

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    check: str = ""
    """The name of the HTTP check that makes it, by which a test gives its answer."""
    server: str
    """What messages call it."""
    origin: "Url"
    """Only its scheme, host and port are used."""
    target: str
    """The path and the query, escaped already."""
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    """The caller has checked each name and value."""
    body: bytes | None = None
    secret_ref: SecretRef | None = None
    ca_bundle: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    """By name in lower case."""
    body: bytes | None = b""
    """Longer than MAX_BYTES if it was not read to its end. None if it broke off, which a 2xx never has."""
    credentials: tuple[str, ...] = field(default=(), repr=False)
    """What was sent of a Secret. A server may echo it, and no message may."""


def parse_server(url: str) -> "Url":
    """Raises ValueError."""
    # Anywhere, because a password with a slash in it is parsed as a host and a path.
    if "@" in url:
        raise ValueError("must not hold credentials; put them in the Secret that secretRef names")
    with suppress(ValueError):
        if (parts := parse_url(url.strip())).scheme in ("http", "https") and parts.host:
            return parts
    raise ValueError("is not a valid http:// or https:// URL")


def is_header_name(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name))


def is_header_value(value: str) -> bool:
    return bool(_HEADER_VALUE.fullmatch(value.strip()))


def trusting(ca_bundle: str | None) -> ssl.SSLContext:
    """Raises ValueError."""
    if not ca_bundle:
        return client_context()
    with suppress(ValueError, ssl.SSLError):
        # Kubernetes' own caBundle fields hold base64.
        if pem := ca_bundle.encode() if "-----BEGIN" in ca_bundle else base64.b64decode(ca_bundle):
            return client_context(pem)
    raise ValueError("holds no PEM certificate, as text or as base64")


def masked(text: str, credentials: Iterable[str]) -> str:
    for credential in sorted(filter(None, credentials), key=len, reverse=True):
        text = text.replace(credential, "***")
    return text
