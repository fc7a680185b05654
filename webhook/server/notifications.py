"""Turns a request's events into notifications: one for each reason, however many checks and objects it has."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from webhook.admission.suggestions import as_arguments
from webhook.api.run import Target
from webhook.api.waiver import GateWaiver
from webhook.checks.redaction import is_secret
from webhook.kube.errors import ApiError
from webhook.meta.clock import Clock
from webhook.meta.digest import digest
from webhook.meta.objects import Json, dig, name_of, uid_of
from webhook.meta.text import first_lines, shorten
from webhook.meta.times import format_duration
from webhook.policy.compiled import Policy
from webhook.policy.request import Request, reference
from webhook.reporting.event import MAX_MESSAGE_LENGTH, Event
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.notification import MAX_TEXT_LENGTH, Notification
from webhook.reporting.notifications.notifier import Notifier
from webhook.reporting.notifications.outbox import Delivery
from webhook.reporting.notifications.repeats import Repeats
from webhook.reporting.notifications.waivers import creator_of, describe_waiver, how_to_end

MAX_FINDINGS = 50
_MAX_LINES = 10
_SUGGESTED_WAIVER = timedelta(minutes=30)
_OF_A_WAIVER_FOR_TEAMS = ("name", "reason", "expiresAt", "createdBy")
_REFUSALS = ("Denied", "Waiting", "NotWaived", "DependentNotDeleted", "DeletionProtected")


class RequestNotifier:
    def __init__(self, notifier: Notifier, notes: Notes, clock: Clock) -> None:
        self._notifier = notifier
        self._notes = notes
        self._repeats = Repeats(notes)
        self._clock = clock

    def tell(self, request: Request, policy: Policy, events: Sequence[Event]) -> None:
        """It only queues. Whatever needs the API server is done by the thread that sends."""
        for reason in dict.fromkeys(event.reason for event in events):
            if not (destinations := self._notifier.destinations(policy, reason)):
                continue
            group = [event for event in events if event.reason == reason]
            if not self._repeats.is_new_here(key := _repeat_key(request, policy, group)):
                continue
            waivers = list({event.waiver.metadata.name: event.waiver for event in group if event.waiver}.values())
            notification = self._notification(request, policy, group, key)
            for destination in destinations:
                prepare = partial(self._prepare, destination, waivers[:MAX_FINDINGS])
                self._notifier.outbox.put(Delivery(destination, notification, prepare))

    def _notification(self, request: Request, policy: Policy, events: list[Event], key: str) -> Notification:
        reason, target = events[0].reason, _target(request)
        lines = first_lines([event.message for event in events], _MAX_LINES)
        return Notification(
            id=digest(request.uid, policy.uid, reason, [event.run for event in events]),
            reason=reason,
            time=self._clock(),
            subject=str(target),
            message=shorten("\n".join(lines), MAX_TEXT_LENGTH),
            policy=policy.ref,
            user=request.username,
            hints=tuple(_hints(request, policy, events)),
            details={
                "operation": request.operation,
                "target": target.to_json(),
                "requestUID": request.uid,
                "findings": [_finding(event) for event in events[:MAX_FINDINGS]],
                "findingCount": len(events),
            },
            repeat_key=key,
        )

    def _prepare(
        self, destination: Destination, waivers: list[GateWaiver], notification: Notification
    ) -> Notification | None:
        if not self._repeats.is_new_everywhere(destination, notification):
            return None
        if not waivers:
            return notification
        described = [describe_waiver(waiver, self._creator(waiver)) for waiver in waivers]
        if destination.kind == "gate":  # a team may not read waivers, and one of `*` can name other people
            described = [{key: each[key] for key in _OF_A_WAIVER_FOR_TEAMS} for each in described]
        made_by = (f"GateWaiver {each['name']} was created by {each['createdBy']}" for each in described)
        return replace(
            notification,
            message="\n".join((notification.message, *made_by)),
            hints=tuple(map(how_to_end, waivers)),
            details=notification.details | {"waivers": described},
        )

    def _creator(self, waiver: GateWaiver) -> str | None:
        with suppress(ApiError):
            return creator_of(waiver, self._notes)
        return waiver.creator


def _target(request: Request) -> Target:
    return reference(request.target, creating=request.operation == "CREATE")


def _repeat_key(request: Request, policy: Policy, events: list[Event]) -> str:
    """Not from the messages, because one with a metric's value in it differs at each try."""
    reason, target = events[0].reason, _target(request)
    # A request that waits is at another check of the same run each time.
    about = {event.run or f"{event.target} {event.check} {_waiver_uid(event)}" for event in events}
    # A digest of a Secret would help to guess its data.
    content = "" if request.operation == "DELETE" or is_secret(request.target) else policy.revisions.of(request.target)
    # What was admitted has probably been stored, so the same request on top of that is another change.
    metadata = dig(request.old_target, "metadata", default={})
    base = None if reason in _REFUSALS else metadata.get("generation") or metadata.get("resourceVersion")
    change = request.operation, str(target), uid_of(request.stored or {}), base, content
    return digest(policy.stamp, policy.generation, reason, request.username, change, sorted(about))


def _waiver_uid(event: Event) -> str:
    return (event.waiver and event.waiver.metadata.uid) or ""


def _finding(event: Event) -> Json:
    finding = {
        "phase": event.phase and event.phase.value,
        "target": event.target.to_json(),
        "check": event.check,
        "run": event.run,
        "waiver": event.waiver and event.waiver.metadata.name,
        "message": shorten(event.message, MAX_MESSAGE_LENGTH),
    }
    return {key: value for key, value in finding.items() if value}


def _hints(request: Request, policy: Policy, events: list[Event]) -> Iterator[str]:
    if events[0].reason not in ("Denied", "Warned", "Audited"):
        return
    target = _target(request)
    where = ["-n", target.own_namespace] if target.namespace else []
    yield f"To see the gates and their failures: {shlex.join(['holdfast', 'status', *where])}"
    limits = policy.waiver_limits
    waivable = limits.allowed and all(event.phase and policy.is_waivable(event.phase, event.check) for event in events)
    if events[0].reason == "Denied" and waivable:
        # The name that was generated for this try is not that of the next.
        only = where if target.name != name_of(request.target) else as_arguments(target)
        lasting = format_duration(min(_SUGGESTED_WAIVER, limits.max_duration or _SUGGESTED_WAIVER))
        command = shlex.join(["holdfast", "waive", str(policy.ref), *only, "--for", lasting, "--reason", "WHY"])
        yield f"An admin can let it through with: {command}"
