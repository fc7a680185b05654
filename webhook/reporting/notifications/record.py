"""Where the record goes. It imports little, because gunicorn's master parses the flags and should stay small."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from webhook.meta.urls import parse_url

if TYPE_CHECKING:
    from urllib3.util import Url


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    url: str | None = field(default=None, repr=False)
    secret: str | None = None
    """The name of a Secret in Holdfast's namespace."""


NO_RECORD = Record()


def parse_receiver(url: str) -> "Url":
    """Raises ValueError, which does not repeat the URL."""
    try:
        parts = parse_url(url.strip())
    except ValueError:
        parts = None
    if parts and parts.auth is not None:
        raise ValueError("must not hold a user or a password")
    if parts and parts.scheme in ("http", "https") and parts.host:
        return parts
    raise ValueError("is not a valid http:// or https:// URL")
