"""In an upgrade from the release that gave each Gate its own webhook, old replicas do not know the shared routes."""

import math
import threading
import time
from collections.abc import Callable
from http import HTTPStatus

from webhook.admission import routes
from webhook.meta.clock import Deadline, Monotonic

# The Service picks a replica for each connection, so it takes many to be sure that none is old.
_PROBES, _MAX_UNANSWERED = 100, 3
_LOOK_EVERY, _GIVE_UP_AFTER = 1.0, 600.0
_SHARED_ROUTE = routes.path(routes.SHARED_GATE, token="none", marks="none")


class Rollout:
    def __init__(self, status_of: Callable[[str], int | None], monotonic: Monotonic = time.monotonic) -> None:
        """`status_of` sends a GET for a path on a new connection, and gives None if there is no answer."""
        self._status_of = status_of
        self._monotonic = monotonic
        self._give_up = Deadline(monotonic() + _GIVE_UP_AFTER, monotonic)
        self._looked_at = -math.inf
        self._over = False
        self._lock = threading.Lock()

    def has_old_replicas(self) -> bool:
        with self._lock:
            if not self._over and self._monotonic() - self._looked_at >= _LOOK_EVERY:
                self._over = self._give_up.passed or not self._finds_one()
                self._looked_at = self._monotonic()
            return not self._over

    def _finds_one(self) -> bool:
        """A new replica refuses the method. If the controller cannot reach any, waiting would tell it no more."""
        unanswered = 0
        for _ in range(_PROBES):
            status = self._status_of(_SHARED_ROUTE)
            if status == HTTPStatus.NOT_FOUND:
                return True
            unanswered = unanswered + 1 if status is None else 0
            if unanswered == _MAX_UNANSWERED:
                break
        return False
