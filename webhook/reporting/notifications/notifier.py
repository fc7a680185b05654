"""Finds the receivers of a notification, and queues it for each."""

from collections.abc import Callable, Sequence
from typing import Protocol, get_args

from webhook.api.policy import GateSpec
from webhook.api.reference import PolicyRef
from webhook.reporting import metrics
from webhook.reporting.event import Category, Event, Sink, policy_as_target
from webhook.reporting.notifications.destinations import Destination, subscribers
from webhook.reporting.notifications.notification import Notification
from webhook.reporting.notifications.outbox import LIMITS, Delivery, DropReason, Outbox
from webhook.reporting.notifications.sender import SendError

FLUSH_WITHIN = 3.0


class Notifying(Protocol):
    """What is needed of a compiled policy."""

    ref: PolicyRef
    uid: str
    spec: GateSpec


class Notifier:
    def __init__(
        self,
        *,
        send: Callable[[Destination, Notification], None],
        record: Destination | None,
        policy_of: Callable[[PolicyRef], Notifying | None],
        events: Sink,
    ) -> None:
        self.outbox = Outbox(send=send, is_wanted=self._is_wanted, failed=self._report_failure)
        self._record = [record] if record else []
        self._policy_of = policy_of
        self._events = events

    def start(self) -> None:
        metrics.gauge("holdfast_notifications_queued", self.outbox.queued)
        for kind in LIMITS:  # `increase` does not see the first step of a series that begins at 1
            metrics.notifications_sent.labels(kind)
            metrics.notification_failures.labels(kind)
            for reason in get_args(DropReason):
                metrics.notifications_dropped.labels(kind, reason)

    def destinations(self, policy: Notifying | None, reason: str | None = None) -> Sequence[Destination]:
        """The receivers of this reason, or of any reason for None. Without a policy there is only the record."""
        if policy is None or not policy.spec.notify:
            return self._record
        return self._record + subscribers(policy.spec.notify, policy.ref, policy.uid, reason)

    def publish(self, notification: Notification, policy: Notifying | None = None) -> None:
        for destination in self.destinations(policy, notification.reason):
            self.outbox.put(Delivery(destination, notification))

    def flush(self) -> None:
        self.outbox.flush(FLUSH_WITHIN)

    def _is_wanted(self, destination: Destination) -> bool:
        return destination.policy is None or destination in self.destinations(self._policy_of(destination.policy))

    def _report_failure(self, destination: Destination, error: SendError) -> None:
        """Records an Event on the policy, because a team reads neither Holdfast's log nor its metrics."""
        if destination.policy:
            event = Event(
                category=Category.NOTICE,
                policy=destination.policy,
                policy_uid=destination.policy_uid,
                target=policy_as_target(destination.policy, destination.policy_uid),
                reason="NotificationFailed",
                message=f"cannot send to {destination}, and will try again: {error}",
                topic=destination.key,
            )
            self._events.record(event)
