"""The sink that writes Kubernetes Events, in the background. Repeats of one fact raise the count of one Event."""

import logging
import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import orjson

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import Target
from webhook.kube.bucket import Bucket
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.resources import EVENTS
from webhook.meta.clock import Clock, system_clock
from webhook.meta.digest import digest
from webhook.meta.objects import Json, uid_of
from webhook.meta.text import shorten
from webhook.meta.times import format_time
from webhook.reporting.event import MAX_MESSAGE_LENGTH, Category, Event, policy_as_target

log = logging.getLogger(__name__)

_MAX_PENDING_PER_POLICY = 200


@dataclass(slots=True)
class _Series:
    latest: Event
    time: datetime
    writes: Bucket
    unwritten: int = 0


class EventRecorder:
    def __init__(self, client: Client, component: str, clock: Clock = system_clock) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._clock = clock
        self._component = component
        self._series: dict[PolicyRef, dict[str, _Series]] = defaultdict(dict)
        self._writes: dict[PolicyRef, Bucket] = defaultdict(lambda: self._bucket(burst=100, interval=1))
        self._lock = threading.Lock()
        self._flushing = threading.Lock()
        self._wanted = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="events", daemon=True).start()

    def record(self, event: Event) -> None:
        if not event.reason:
            return
        key = digest(event.policy_uid, event.target.to_json(), event.reason, event.topic)[:16]
        with self._lock:
            known = self._series[event.policy.owner]
            if key not in known and sum(bool(old.unwritten) for old in known.values()) >= _MAX_PENDING_PER_POLICY:
                return
            series = known.setdefault(key, _Series(event, self._clock(), self._bucket(burst=5, interval=30)))
            series.latest, series.time = event, self._clock()
            series.unwritten += 1
        self._wanted.set()

    def flush(self) -> None:
        """Write whatever the rate limits allow."""
        with self._flushing:
            for key, series, count in self._due():
                try:
                    self._write(key, series, count)
                except ApiError as error:
                    log.warning("cannot record an Event for %s: %s", series.latest.target, error)
                    if error.transient or error.conflict:
                        with self._lock:
                            series.unwritten += count
                except Exception:  # an Event holds users' text, and one that cannot be written must not end the process
                    log.exception("cannot record an Event for %s", series.latest.target)

    def _bucket(self, burst: int, interval: float) -> Bucket:
        return Bucket(burst, interval, lambda: self._clock().timestamp())

    def _run(self) -> None:
        while True:
            self._wanted.wait(1 if self._series else None)
            self._wanted.clear()
            self.flush()

    def _due(self) -> list[tuple[str, _Series, int]]:
        due = []
        with self._lock:
            for policy, known in list(self._series.items()):
                for key, series in list(known.items()):
                    if series.unwritten and not series.writes.delay() and self._writes[policy].take():
                        series.writes.take()
                        due.append((key, series, series.unwritten))
                        series.unwritten = 0
                        known[key] = known.pop(key)  # to the back, or a few retrying clients would take every write
                    elif not series.unwritten and series.writes.full:
                        del known[key]
                if not known:
                    del self._series[policy]
            for policy in [ref for ref, bucket in self._writes.items() if bucket.full]:
                del self._writes[policy]
        return due

    def _write(self, key: str, series: _Series, count: int) -> None:
        event = series.latest
        target = self._locate(event.target) if event.category is Category.OWNER_NOTICE else event.target
        # Events about a Namespace are kept in `default`, where what a Gate has read does not belong.
        is_private = event.policy.namespace and event.reason != "Waived"
        if is_private and not target.namespace:
            target = _policy_of(event)
        try:
            self._upsert(self._build(key, series, target, event.message), count)
        except ApiError as error:
            if error.transient or error.conflict:
                raise
            # No Event can be made in a namespace that is terminating or gone.
            if is_private and (error.namespace_terminating or error.not_found):
                return
            home = event.policy.namespace
            about = Target(version="v1", kind="Namespace", name=home) if home and not is_private else _policy_of(event)
            self._upsert(self._build(key, series, about, f"{event.target}: {event.message}"), count)

    def _locate(self, owner: Target) -> Target:
        """`kubectl describe` shows only the Events that have the object's own namespace and UID."""
        with suppress(ApiError, ReadError):
            resource = self._discovery.find(owner.group, owner.kind)
            namespace = owner.namespace if resource.namespaced else ""
            uid = owner.uid or uid_of(self._client.get(resource, namespace, owner.name) or {})
            return owner.model_copy(update={"namespace": namespace, "uid": uid})
        return owner

    def _upsert(self, event: Json, count: int) -> None:
        try:
            self._client.create(EVENTS, event | {"count": count})
        except ApiError as error:
            metadata = event["metadata"]
            stored = error.conflict and self._client.get(EVENTS, metadata["namespace"], metadata["name"])
            if not stored:
                raise
            changes = {
                "metadata": metadata | {"resourceVersion": stored["metadata"]["resourceVersion"]},
                "count": stored.get("count", 0) + count,
                "message": event["message"],
                "lastTimestamp": event["lastTimestamp"],
            }
            self._client.patch(EVENTS, metadata["namespace"], metadata["name"], changes)

    def _build(self, key: str, series: _Series, about: Target, message: str) -> Json:
        event, time = series.latest, format_time(series.time)
        stem = re.sub(r"[^a-z0-9]+", "-", about.name.lower())[:200].strip("-") or about.kind.lower()
        failure = {names.FAILURE_ANNOTATION: orjson.dumps(event.failure.to_json()).decode()} if event.failure else {}
        involved = {"apiVersion": about.api_version, **about.model_dump(include={"kind", "namespace", "name", "uid"})}
        return {
            "metadata": {
                "name": f"{stem}.{key}",
                "namespace": about.namespace or "default",  # the only place for a cluster-scoped object's Events
                "labels": event.policy.labels,
                "annotations": {names.POLICY_UID_ANNOTATION: event.policy_uid, **failure},
            },
            "involvedObject": {name: value for name, value in involved.items() if value},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": shorten(message, MAX_MESSAGE_LENGTH),
            "firstTimestamp": time,
            "lastTimestamp": time,
            "source": {"component": self._component},
            "reportingComponent": self._component,
        }


def _policy_of(event: Event) -> Target:
    return policy_as_target(event.policy, event.policy_uid)
