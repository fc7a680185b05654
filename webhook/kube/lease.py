"""Leader election on a Lease. Only this process's own monotonic clock is trusted."""

import logging
import threading
import time

from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import LEASES
from webhook.meta.clock import Clock, Monotonic, system_clock
from webhook.meta.objects import Json, dig
from webhook.meta.times import format_microtime

log = logging.getLogger(__name__)

DURATION = 15
# The leader stops acting well before anyone else may start.
SAFE_FOR = 10
_RENEW_EVERY = 3
_POLL_EVERY = 1


class Lease:
    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        *,
        clock: Clock = system_clock,
        monotonic: Monotonic = time.monotonic,
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._clock = clock
        self._monotonic = monotonic
        self._renewed_at = -float("inf")
        self._spec: Json = {}
        self._changed_at = 0.0
        self.tried_at = self._monotonic()
        self.problem: str | None = "the Lease has not been read yet"

    @property
    def held(self) -> bool:
        return self._monotonic() - self._renewed_at < SAFE_FOR

    def acquire(self, stop: threading.Event) -> bool:
        """Blocks until this process leads, or is told to stop."""
        while not self._claim():
            if stop.wait(_POLL_EVERY):
                return False
        return True

    def keep(self, stop: threading.Event) -> None:
        """Blocks until the Lease is someone else's, or `stop` is set. While the API server is down it is nobody's."""
        while not stop.wait(_RENEW_EVERY if self.held else _POLL_EVERY):
            if not self._claim() and self._holder not in ("", self._identity):
                self._renewed_at = -float("inf")
                return

    def release(self) -> None:
        """Lets a successor start at once."""
        self._renewed_at = -float("inf")
        try:
            lease = self._client.get(LEASES, self._namespace, self._name, _RENEW_EVERY)
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                lease["spec"]["holderIdentity"] = None
                self._client.replace(LEASES, lease, timeout=_RENEW_EVERY)
        except ApiError as error:
            log.warning("cannot release the Lease: %s", error)

    @property
    def _holder(self) -> str:
        return str(self._spec.get("holderIdentity") or "")

    def _claim(self) -> bool:
        started = self.tried_at = self._monotonic()
        try:
            lease = self._client.get(LEASES, self._namespace, self._name, _RENEW_EVERY)
            if lease is not None:  # deleting the Lease does not stop its holder
                self._observe(dig(lease, "spec", default={}))
            if self._holder not in ("", self._identity) and self._monotonic() - self._changed_at < DURATION:
                self.problem = None
                return False
            if lease is None:
                metadata = {"namespace": self._namespace, "name": self._name}
                self._client.create(LEASES, {"metadata": metadata, "spec": self._claimed()}, timeout=_RENEW_EVERY)
            else:
                self._client.replace(LEASES, lease | {"spec": self._claimed()}, timeout=_RENEW_EVERY)
        except ApiError as error:
            problem = None if error.conflict else f"cannot take or renew the Lease: {error}"
            if problem and problem != self.problem:
                log.warning("%s", problem)
            self.problem = problem
            return False
        self._renewed_at, self.problem = started, None
        return True

    def _observe(self, spec: Json) -> None:
        previous = self._holder
        if spec != self._spec:
            self._spec, self._changed_at = spec, self._monotonic()
        if self._holder not in (previous, "", self._identity):
            log.info("%s leads; standing by", self._holder)

    def _claimed(self) -> Json:
        spec, now = self._spec, format_microtime(self._clock())
        if self._holder != self._identity:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        return spec | {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
