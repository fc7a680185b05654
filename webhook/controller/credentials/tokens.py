"""The token in the webhook's path. It is rotated often, and after an outage, because connection errors print it."""

import logging
import re
import secrets
from collections.abc import Callable
from datetime import timedelta

from webhook.controller.credentials.secret import OwnSecret
from webhook.meta.clock import Clock

log = logging.getLogger(__name__)

_TOKEN = re.compile(rb"[0-9a-f]{40}")
# Time for every API server to see the new configurations.
_CONFIRM_AFTER, _RETIRE_AFTER = timedelta(seconds=4), timedelta(seconds=10)


class TokenRotation:
    def __init__(
        self,
        secret: OwnSecret,
        lifetime: timedelta,
        is_published: Callable[[str], bool],
        clock: Clock,
        confirm: Callable[[str], bool],
    ) -> None:
        """`confirm` makes the API servers load the configurations again, and says whether that was done before."""
        self._confirm = confirm
        self._secret = secret
        self._lifetime = lifetime
        self._is_published = is_published
        self._clock = clock
        self._last_good: dict[str, bytes] = {}
        self._rotated_at = self._unpublished_at = clock()
        self._exposed = True  # a new leader cannot know what happened before it
        self.current = ""

    def note_exposure(self) -> None:
        self._exposed = True

    def reconcile(self) -> None:
        now, data = self._clock(), self._secret.data
        if not all(_TOKEN.fullmatch(data.get(key, b"")) for key in ("current", "next")):
            self._exposed = self._exposed and bool(self._last_good)
            data = self._last_good or {"current": _new(), "next": _new()}
            self._secret.save(data)
        elif "previous" in data:
            current, waited = data["current"].decode(), now - self._unpublished_at
            if not self._is_published(current):
                self._unpublished_at = now
            elif waited >= _CONFIRM_AFTER and self._confirm(current) and waited >= _RETIRE_AFTER:
                del data["previous"]
                self._secret.save(data, rotated=False)
        elif self._exposed or self._secret.rotation_requested or now - self._rotated_at >= self._lifetime:
            data = {"previous": data["current"], "current": data["next"], "next": _new()}
            self._secret.save(data)
            self._exposed, self._rotated_at, self._unpublished_at = False, now, now
            log.info("rotated the token")
        self._last_good, self.current = data, data["current"].decode()


def without_tokens(text: str) -> str:
    return re.sub(r"/[0-9a-f]{40}\b", "/...", text)


def _new() -> bytes:
    return secrets.token_hex(20).encode()
