"""Notifications that wait to be sent. Each receiver has a queue and a thread of its own, so none delays another."""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from webhook.api.reference import PolicyRef
from webhook.meta.clock import Monotonic
from webhook.reporting import metrics
from webhook.reporting.notifications.destinations import Destination, Kind
from webhook.reporting.notifications.notification import Notification
from webhook.reporting.notifications.sender import SendError

log = logging.getLogger(__name__)

DropReason = Literal["QueueFull", "Expired", "ReceiverRemoved", "InternalError"]

LIMITS: dict[Kind, int] = {"record": 10_000, "policy": 1_000, "gate": 200}
"""For the record, for one GatePolicy, and for all the Gates of one namespace."""
GIVE_UP_AFTER = 24 * 3600.0
# A policy's last messages, and the one that it was deleted, are still tried for this long.
AFTER_REMOVAL = 600.0
_MAX_RETRY_AFTER = 300.0


class _Source(NamedTuple):
    """Deliveries are counted by this, to tell which to drop when there are too many."""

    destination: Destination
    owner: PolicyRef | None
    stored: bool


@dataclass(slots=True, eq=False)
class Delivery:
    destination: Destination
    notification: Notification
    prepare: Callable[[Notification], Notification | None] | None = None
    """Work that no request should wait for, done before the first try. None from it means not to send."""
    done: Callable[[bool], None] | None = None
    """Set for what is stored elsewhere, and so is not lost if it leaves the queue. Told whether it was sent."""
    queued_at: float = 0.0

    @property
    def source(self) -> _Source:
        policy = self.notification.policy
        return _Source(self.destination, policy and policy.owner, stored=self.done is not None)


@dataclass(slots=True)
class _Queue:
    waiting: deque[Delivery] = field(default_factory=deque)
    sending: Delivery | None = None
    failed: bool = False
    wake: threading.Event = field(default_factory=threading.Event)


class Outbox:
    def __init__(
        self,
        *,
        send: Callable[[Destination, Notification], None],
        is_wanted: Callable[[Destination], bool],
        failed: Callable[[Destination, SendError], None],
        backoff: tuple[float, float] = (0.5, 15.0),
        monotonic: Monotonic = time.monotonic,
    ) -> None:
        self._send = send
        self._is_wanted = is_wanted
        self._failed = failed
        self._first_backoff, self._max_backoff = backoff
        self._monotonic = monotonic
        self._queues: dict[Destination, _Queue] = {}
        self._shares: dict[PolicyRef | None, Counter[_Source]] = defaultdict(Counter)
        self._condition = threading.Condition()

    def put(self, delivery: Delivery) -> None:
        """Never blocks. Over the limit, the source with the most loses its oldest, so a flood displaces only itself."""
        destination, delivery.queued_at = delivery.destination, self._monotonic()
        with self._condition:
            if destination not in self._queues:
                self._queues[destination] = _Queue()
                threading.Thread(target=self._run, args=(destination,), name="notify", daemon=True).start()
            self._queues[destination].waiting.append(delivery)
            share = self._shares[_owner(destination)]
            share[delivery.source] += 1
            if share.total() <= LIMITS[destination.kind]:
                return
            largest = max(share, key=share.__getitem__)
            waiting = self._queues[largest.destination].waiting
            oldest = next((each for each in waiting if each.source == largest), delivery)
            self._queues[oldest.destination].waiting.remove(oldest)
            self._release(oldest)
        _drop(oldest, "QueueFull")

    def flush(self, timeout: float) -> None:
        """Before the process ends: tries at once, and waits for each queue to empty or to fail again."""
        with self._condition:
            for queue in self._queues.values():
                queue.failed = False
                queue.wake.set()
            self._condition.wait_for(lambda: all(queue.failed for queue in self._queues.values()), timeout)
            lost = sum(not source.stored for share in self._shares.values() for source in share.elements())
        if lost:
            log.warning("%d notifications could not be sent before this process ended", lost)

    def queued(self) -> metrics.Samples:
        counts = dict.fromkeys(LIMITS, 0)
        with self._condition:
            for destination, queue in self._queues.items():
                counts[destination.kind] += len(queue.waiting) + bool(queue.sending)
        return [([kind], count) for kind, count in counts.items()]

    def _run(self, destination: Destination) -> None:
        backoff, last_error = self._first_backoff, ""
        while delivery := self._next(destination):
            try:
                self._deliver(delivery)
            except SendError as error:
                metrics.notification_failures.labels(destination.kind).inc()
                if str(error) != last_error:
                    log.warning("cannot send to %s: %s", destination, error)
                self._failed(destination, error)
                if self._put_back(delivery, at_end=error.refused):
                    queue = self._queues[destination]
                    queue.wake.wait(max(backoff, min(error.retry_after, _MAX_RETRY_AFTER)))
                    queue.wake.clear()
                backoff, last_error = min(backoff * 2, self._max_backoff), str(error)
            except Exception:  # it holds users' text, and one that cannot be sent must not end the process
                log.exception("cannot send a notification to %s", destination)
                self._finish(delivery)
                _drop(delivery, "InternalError")
            else:
                backoff, last_error = self._first_backoff, ""

    def _next(self, destination: Destination) -> Delivery | None:
        with self._condition:
            queue = self._queues[destination]
            if not queue.waiting:
                del self._queues[destination]
                self._condition.notify_all()
                return None
            queue.sending = queue.waiting.popleft()
            return queue.sending

    def _deliver(self, delivery: Delivery) -> None:
        prepare, delivery.prepare = delivery.prepare, None
        if notification := prepare(delivery.notification) if prepare else delivery.notification:
            delivery.notification = notification
            self._send(delivery.destination, notification)
            metrics.notifications_sent.labels(delivery.destination.kind).inc()
        self._finish(delivery)
        if delivery.done:
            delivery.done(True)

    def _finish(self, delivery: Delivery) -> None:
        with self._condition:
            self._queues[delivery.destination].sending = None
            self._release(delivery)

    def _put_back(self, delivery: Delivery, *, at_end: bool) -> bool:
        """Also drops every delivery that has waited too long. Returns whether any is left."""
        wanted = self._is_wanted(delivery.destination)
        cutoff = self._monotonic() - (GIVE_UP_AFTER if wanted else AFTER_REMOVAL)
        with self._condition:
            queue = self._queues[delivery.destination]
            queue.waiting.insert(len(queue.waiting) if at_end else 0, delivery)
            expired = [each for each in queue.waiting if each.queued_at <= cutoff]
            queue.waiting, queue.sending = deque(each for each in queue.waiting if each.queued_at > cutoff), None
            for each in expired:
                self._release(each)
            queue.failed = True
            self._condition.notify_all()
        for each in expired:
            _drop(each, "Expired" if wanted else "ReceiverRemoved")
        return bool(queue.waiting)

    def _release(self, delivery: Delivery) -> None:
        owner = _owner(delivery.destination)
        self._shares[owner] -= Counter([delivery.source])
        if not self._shares[owner]:
            del self._shares[owner]


def _owner(destination: Destination) -> PolicyRef | None:
    return destination.policy and destination.policy.owner


def _drop(delivery: Delivery, reason: DropReason) -> None:
    if delivery.done:
        delivery.done(False)
    if delivery.done is None or reason in ("ReceiverRemoved", "InternalError"):
        metrics.notifications_dropped.labels(delivery.destination.kind, reason).inc()
