"""Delivers what happens to a run at least once.

An event is saved in the run's `status.unsent` by the write that it reports, and is taken out once every receiver
has it. So a new leader carries on where the last one stopped, and a receiver that is added gets nothing from before.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from webhook.admission.suggestions import how_to_inspect, how_to_read_log, how_to_rerun
from webhook.api.notify import UnsentEvent
from webhook.api.reference import PolicyRef
from webhook.api.run import CheckStatus, GateRun, GateRunStatus
from webhook.checks.approval.answers import answers_among
from webhook.controller.runs.reports import events_of
from webhook.controller.runs.store import RunStore
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import APPROVALS
from webhook.meta.clock import Clock, Deadline, Monotonic
from webhook.meta.digest import digest
from webhook.meta.objects import Json
from webhook.meta.text import shorten
from webhook.policy.store import PolicyStore
from webhook.reporting import metrics
from webhook.reporting.event import MAX_MESSAGE_LENGTH
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.notification import MAX_TEXT_LENGTH, Notification
from webhook.reporting.notifications.notifier import FLUSH_WITHIN, Notifier
from webhook.reporting.notifications.outbox import Delivery, DropReason

log = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(days=7)
# A request that was waiting for the run writes to it just as it ends, and must not lose that write to this one.
_SAVE_AFTER = 2.0
_LOOK_EVERY = 15.0

_Key = tuple[str, str]
"""An event's id, and a destination's key."""


@dataclass(slots=True)
class _Progress:
    """What this leader knows of a run, beyond its status."""

    queued: set[_Key] = field(default_factory=set)
    sent: set[_Key] = field(default_factory=set)
    save_at: float = 0.0


class RunNotifier:
    def __init__(
        self,
        client: Client,
        *,
        notifier: Notifier,
        runs: RunStore,
        policies: PolicyStore,
        enqueue: Callable[[str, float], None],
        clock: Clock,
        monotonic: Monotonic = time.monotonic,
    ) -> None:
        self._client = client
        self._notifier = notifier
        self._runs = runs
        self._policies = policies
        self._enqueue = enqueue
        self._clock = clock
        self._monotonic = monotonic
        self._progress: dict[str, _Progress] = {}
        self._lock = threading.Lock()
        runs.informer.listen(self._on_run)
        policies.on_change(self._on_policy)

    def with_unsent(self, run: GateRun, status: GateRunStatus) -> GateRunStatus:
        """The status that is about to replace the run's, with the events of that change that somebody wants."""
        policy = self._policies.of_run(run)
        if not self._notifier.destinations(policy):
            return status
        added = [
            UnsentEvent(
                id=digest(run.metadata.uid, event.reason, event.check, event.user),
                reason=event.reason,
                time=self._clock(),
                message=shorten(event.message, MAX_TEXT_LENGTH),
                check=event.check,
                user=event.user,
            )
            for event in events_of(run.status, run.replace(status=status))
            if event.reason and self._notifier.destinations(policy, event.reason)
        ]
        return status.replace(unsent=[*(status.unsent or ()), *added]) if added else status

    def reconcile(self, name: str) -> float | None:
        run = self._runs.cached(name)
        if run is None or not run.status.unsent:
            self._progress.pop(name, None)
            return None
        progress = self._progress.setdefault(name, _Progress())
        for event in run.status.unsent:
            for destination in self._lacking(run, event, progress):
                self._offer(run, event, destination, progress)
        if (wait := progress.save_at - self._monotonic()) > 0:
            return wait
        self._save(run, progress)
        return _LOOK_EVERY

    def flush(self) -> None:
        """Before a handover, so that the next leader repeats nothing."""
        deadline = Deadline.after(FLUSH_WITHIN)
        for name, progress in self._progress.copy().items():
            if (run := self._runs.cached(name)) and not deadline.passed:
                try:
                    self._save(run, progress)
                except ApiError as error:
                    log.warning("cannot note what was sent of run %s, so it will be sent again: %s", name, error)

    def count_as_dropped(self, run: GateRun) -> None:
        """It has been pruned, because too many wait."""
        for event in run.status.unsent or ():
            self._count_drop(run, event, "QueueFull")

    def _on_run(self, old: GateRun | None, new: GateRun | None) -> None:
        if (run := new or old) and (old and old.status.unsent) != (new and new.status.unsent):
            self._enqueue(run.name, 0.0)

    def _on_policy(self, ref: PolicyRef) -> None:
        for name in self._progress.copy():
            if (run := self._runs.cached(name)) and run.policy == ref:
                self._enqueue(name, 0.0)

    def _lacking(self, run: GateRun, event: UnsentEvent, progress: _Progress) -> list[Destination]:
        """By the policy as it is now, so that mending a URL sends what could not be sent."""
        return [
            destination
            for destination in self._notifier.destinations(self._policies.of_run(run), event.reason)
            if destination.key not in event.sent_to and (event.id, destination.key) not in progress.sent
        ]

    def _offer(self, run: GateRun, event: UnsentEvent, destination: Destination, progress: _Progress) -> None:
        key = event.id, destination.key
        with self._lock:
            if key in progress.queued or key in progress.sent:
                return
        notification = _notification(run, event, self._comment(run, event))
        progress.queued.add(key)
        self._notifier.outbox.put(
            Delivery(destination, notification, done=partial(self._done, run.name, progress, key))
        )

    def _done(self, name: str, progress: _Progress, key: _Key, sent: bool) -> None:
        with self._lock:
            if sent:
                progress.sent.add(key)
                progress.save_at = self._monotonic() + _SAVE_AFTER
            progress.queued.discard(key)
        self._enqueue(name, _SAVE_AFTER if sent else _LOOK_EVERY)

    def _comment(self, run: GateRun, event: UnsentEvent) -> str:
        """The reason that an approver gave, which only the GateApproval has."""
        if not event.user:
            return ""
        answers = (answer.spec for answer in answers_among(self._client.list(APPROVALS), run))
        own = (spec for spec in answers if (spec.user.username, spec.decision) == (event.user, event.reason))
        return next((spec.reason for spec in own), "")

    def _save(self, cached: GateRun, progress: _Progress) -> None:
        if self._left(cached, progress) == cached.status.unsent:
            return
        run = self._runs.live(cached.name)
        if run is None or run.metadata.uid != cached.metadata.uid:
            return
        left = self._left(run, progress)
        self._runs.save_status(run.replace(status=run.status.replace(unsent=left)))
        for event in run.status.unsent or ():
            if event.id not in {each.id for each in left or ()}:
                self._count_drop(run, event, "Expired")

    def _left(self, run: GateRun, progress: _Progress) -> list[UnsentEvent] | None:
        left = []
        with self._lock:
            for event in run.status.unsent or ():
                if self._lacking(run, event, progress) and self._clock() - event.time < GIVE_UP_AFTER:
                    sent_to = {*event.sent_to, *(key for sent, key in progress.sent if sent == event.id)}
                    left.append(event.replace(sent_to=sorted(sent_to)))
        return left or None

    def _count_drop(self, run: GateRun, event: UnsentEvent, reason: DropReason) -> None:
        for destination in self._lacking(run, event, self._progress.get(run.name, _Progress())):
            metrics.notifications_dropped.labels(destination.kind, reason).inc()


def _notification(run: GateRun, event: UnsentEvent, comment: str) -> Notification:
    """Without the run's input, diff, revision and logs, which are for those who may read the run."""
    spec, has_ended = run.spec, event.reason.startswith("Run")
    return Notification(
        id=event.id,
        reason=event.reason,
        time=event.time,
        subject=str(spec.target),
        message=event.message,
        policy=run.policy,
        user=event.user or spec.requester,
        hints=tuple(_hints(run, event.reason)),
        details={
            "run": run.name,
            "phase": spec.phase.value,
            "target": spec.target.to_json(),
            "cascade": spec.cascade and spec.cascade.to_json(),
            "release": spec.release and spec.release.to_json(),
            "requester": spec.requester or None,
            "record": spec.record or None,
            "check": event.check or None,
            "comment": comment or None,
            "checks": [_check(check) for check in run.status.checks] if has_ended else None,
        },
    )


def _check(check: CheckStatus) -> Json:
    shown = {"name", "result", "skipped", "startedAt", "finishedAt", "approval", "inheritedFrom", "exitCode"}
    status = check.to_json()
    created = {
        key: {name: value for name, value in status[key].items() if name in ("kind", "namespace", "name", "uid")}
        for key in ("job", "resource")
        if key in status
    }
    message = {"message": shorten(check.message, MAX_MESSAGE_LENGTH)}
    clusters = [{"name": entry.name, "result": entry.result.value} for entry in check.clusters]
    elsewhere = {"clusters": clusters} if clusters else {}
    return {key: value for key, value in status.items() if key in shown} | message | created | elsewhere


def _hints(run: GateRun, reason: str) -> Iterator[str]:
    yield how_to_inspect(run)
    if reason == "ApprovalNeeded":
        yield f"To approve it: holdfast approve {run.name}"
        yield f"To reject it: holdfast reject {run.name} --reason WHY"
    elif reason in ("RunFailed", "RunError"):
        yield from how_to_read_log(run).strip().splitlines()
        yield f"Its checks run again {how_to_rerun(run)}"
