"""Notifications about what lifts a gate: a waiver, a policy's delete, and `holdfast disable`.

They come from watches, so a request that was refused sends nothing. The webhook's note says who sent the request.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from webhook.api.waiver import GateWaiver
from webhook.controller.policies import disable
from webhook.kube.client import Client
from webhook.kube.resources import WAIVERS
from webhook.meta.clock import Clock
from webhook.meta.digest import digest
from webhook.meta.objects import Json, name_of, uid_of
from webhook.meta.times import format_time
from webhook.policy.compiled import Policy
from webhook.policy.store import StoredPolicy
from webhook.reporting.event import policy_as_target
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.notification import Notification
from webhook.reporting.notifications.notifier import Notifier
from webhook.reporting.notifications.waivers import (
    CREATION,
    DELETION,
    UNKNOWN,
    creator_of,
    describe_waiver,
    edit,
    how_to_end,
)

# A note that is older is of an earlier try, which was refused. No request lasts longer.
_NOTE_COUNTS_FOR = timedelta(seconds=65)
# An expired waiver that is older than this was reported by an earlier leader, or no longer matters.
_NEWS_FOR = timedelta(hours=1)


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    about: str
    run: Callable[[], None]
    """Raises ApiError, and is then tried again."""

    def __str__(self) -> str:
        return self.about


class GovernanceNotifier:
    def __init__(
        self, client: Client, *, notifier: Notifier, notes: Notes, enqueue: Callable[[Task], None], clock: Clock
    ) -> None:
        self._client = client
        self._notifier = notifier
        self._notes = notes
        self._enqueue = enqueue
        self._clock = clock

    def on_waiver(self, old: GateWaiver | None, new: GateWaiver | None) -> None:
        """A new leader cannot know what the last one sent, so it tells of each waiver again, with the same id."""
        now = self._clock()
        same = old and new and old.metadata.uid == new.metadata.uid
        if old and not same:
            self._enqueue(Task(old.metadata.name, partial(self._tell_of_waiver, "WaiverDeleted", old, now)))
        if new and not same:
            created = new.metadata.creation_timestamp or now
            if now < max(new.spec.expires_at, created + _NEWS_FOR):
                self._enqueue(Task(new.metadata.name, partial(self._tell_of_waiver, "WaiverCreated", new, created)))
            if not new.creator:
                self._enqueue(Task(new.metadata.name, partial(self._keep_creator, new)))
        known_generation = old.metadata.generation if old and same else 1
        if new and new.metadata.generation != known_generation and (same or now < new.spec.expires_at):
            self._enqueue(Task(new.metadata.name, partial(self._tell_of_waiver, "WaiverChanged", new, now)))

    def on_policy(self, old: StoredPolicy | None, new: StoredPolicy | None) -> None:
        policy, successor = old and old.in_force, new and new.in_force
        if policy and not (successor and successor.uid == policy.uid) and self._notifier.destinations(policy):
            self._enqueue(Task(str(policy.ref), partial(self._tell_of_deletion, policy, self._clock())))

    def on_configuration(self, old: Json | None, new: Json | None) -> None:
        """The API server sends these to no webhook, so only its audit log says who it was."""
        marker = new or old
        if marker is None or name_of(marker) != disable.SWITCH or (old and new):
            return
        reason = "GatesDisabled" if new else "GatesEnabled"
        notification = Notification(
            id=digest(uid_of(marker), reason),
            reason=reason,
            time=datetime.fromisoformat(marker["metadata"]["creationTimestamp"]) if new else self._clock(),
            subject="all gates",
            message="All gates are lifted" if new else "The gates are being put back",
            user=UNKNOWN,
            hints=("To put them back: holdfast enable",) if new else (),
        )
        self._notifier.publish(notification)

    def _keep_creator(self, waiver: GateWaiver) -> None:
        """The note lasts an hour, and a waiver may last longer."""
        name, uid = waiver.metadata.name, waiver.metadata.uid or ""
        author = self._notes.author(uid, CREATION)
        if author and (live := self._client.get(WAIVERS, "", name)) and uid_of(live) == uid:
            unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
            changes = {"metadata": unchanged, "status": {"createdBy": author.user}}
            self._client.patch(WAIVERS, "", name, changes, "status")

    def _tell_of_waiver(self, reason: str, waiver: GateWaiver, time: datetime) -> None:
        if not self._notifier.destinations(None):
            return
        uid, spec, creator = waiver.metadata.uid or "", waiver.spec, creator_of(waiver, self._notes)
        if reason == "WaiverCreated":
            write, user = CREATION, creator or UNKNOWN
        elif reason == "WaiverChanged":
            write = edit(waiver.metadata.generation)
            user = self._author(uid, write)
        else:
            write, user = DELETION, self._author(uid, DELETION, time)
        subject, verb = f"GateWaiver {waiver.metadata.name}", reason.removeprefix("Waiver").lower()
        until = format_time(spec.expires_at)
        notification = Notification(
            id=digest(uid, write),
            reason=reason,
            time=time,
            subject=subject,
            message=f"{subject}, for policy {spec.policy} until {until}, was {verb} by {user}: {spec.reason}",
            user=user,
            hints=() if write == DELETION else (how_to_end(waiver),),
            details={"waivers": [describe_waiver(waiver, creator)]},
        )
        self._notifier.publish(notification)

    def _tell_of_deletion(self, policy: Policy, time: datetime) -> None:
        target, user = policy_as_target(policy.ref, policy.uid), self._author(policy.uid, DELETION, time)
        notification = Notification(
            id=digest(policy.uid, DELETION),
            reason="PolicyDeleted",
            time=time,
            subject=str(target),
            message=f"{target} was deleted by {user}, and gates nothing any more",
            policy=policy.ref,
            user=user,
            details={"target": target.to_json()},
        )
        self._notifier.publish(notification, policy)

    def _author(self, uid: str, write: str, seen_at: datetime | None = None) -> str:
        author = self._notes.author(uid, write)
        is_stale = author and seen_at and seen_at - author.time > _NOTE_COUNTS_FOR
        return UNKNOWN if author is None or is_stale else author.user
