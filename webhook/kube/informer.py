"""List, then watch: a local copy of some objects that knows whether it can be trusted."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import orjson

from webhook.kube.client import Client, Query, Stream
from webhook.kube.errors import ApiError, from_status
from webhook.kube.resources import Resource
from webhook.meta.objects import Json, name_of, namespace_of, qualified, resource_version_of

T = TypeVar("T")
Listener = Callable[[T | None, T | None], None]
"""Called with the old and new value, of which one may be None. It must be quick."""

log = logging.getLogger(__name__)

# The server ends each watch on time, so a watch that outlives this has lost its connection.
WATCH_SECONDS = 20
_GRACE_SECONDS = 5
_LIST_SECONDS = 60
_QUIET_SECONDS = 1
_FIRST_BACKOFF, _MAX_BACKOFF = 0.2, 4.0

_running: "set[Informer[Any]]" = set()


class Informer(Generic[T]):
    """Keeps `transform(obj, previous value)` for each object, under `namespace/name`.

    An object whose transform fails is left out, and a listener that fails is passed over, so that one bad object does
    not hide the others. An ApiError from a transform fails the watch instead, and everything is listed again.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        transform: Callable[[Json, T | None], T],
        namespace: str = "",
        query: Query | None = None,
        watch_seconds: int = WATCH_SECONDS,
    ) -> None:
        self.resource = resource
        self.namespace = namespace
        self.synced = threading.Event()
        self.error: ApiError | None = None
        self._client = client
        self._transform = transform
        self._query = query or {}
        self._watch_seconds = watch_seconds
        self._listeners: list[Listener[T]] = []
        self._error_listeners: list[Callable[[], None]] = []
        self._lock = threading.RLock()
        self._items: dict[str, tuple[int, T]] = {}
        self._version = ""
        self._heard_at = 0.0
        self._stopped = threading.Event()
        self._stream: Stream | None = None

    @property
    def healthy(self) -> bool:
        fresh = time.monotonic() - self._heard_at < self._watch_seconds + _GRACE_SECONDS
        return self.synced.is_set() and self.error is None and fresh

    @property
    def impersonates(self) -> bool:
        return self._client.impersonation is not None

    @property
    def count(self) -> int:
        return len(self._items)

    def listen(self, listener: Listener[T]) -> None:
        self._listeners.append(listener)

    def listen_for_errors(self, listener: Callable[[], None]) -> None:
        """It is called each time the API server fails the list or the watch, with `error` set."""
        self._error_listeners.append(listener)

    def get(self, key: str) -> T | None:
        entry = self._items.get(key)
        return entry[1] if entry else None

    def values(self) -> list[T]:
        return [value for _, value in self._items.copy().values()]

    def start(self) -> None:
        _running.add(self)
        threading.Thread(target=self._run, name=f"watch-{self.resource}", daemon=True).start()

    def stop(self) -> None:
        _running.discard(self)
        self._stopped.set()
        if stream := self._stream:
            stream.interrupt()

    def remember(self, obj: Json) -> None:
        """Take in an object from a write or a live read, so that the copy is not behind its own process."""
        with self._lock:
            # If the watch has passed this version, the copy is newer: the object may even have been deleted since.
            if resource_version_of(obj) > int(self._version or 0):
                self._store(obj)

    def replay(self, namespace: str, visit: Callable[[Json], None]) -> None:
        """Shows a latecomer the objects that were transformed before it came. Raises ApiError.

        Each goes to `visit`, or to the transform if the watch is behind. None is shown after a newer version of it.
        """
        for page in self._pages(namespace):
            for obj in page["items"]:
                with self._lock:
                    if self._items.get(_key(obj), (-1,))[0] == resource_version_of(obj):
                        visit(obj)
                    else:
                        self.remember(obj)

    def revise(self, change: Callable[[T], T]) -> None:
        """For values that depend on more than their object. Listeners hear of each that `change` replaces."""
        with self._lock:  # waits for a transform that is under way, and may have seen the earlier state
            keys = list(self._items)
        for key in keys:
            with self._lock:
                if (entry := self._items.get(key)) and (new := change(entry[1])) is not entry[1]:
                    self._items[key] = entry[0], new
                    self._tell(key, entry[1], new)

    def _run(self) -> None:
        backoff, listed = _FIRST_BACKOFF, False
        while not self._stopped.is_set():
            try:
                if not listed:
                    self._list()
                    listed = True
                started = time.monotonic()
                self._watch()
                backoff = _FIRST_BACKOFF
                if time.monotonic() - started >= 1:
                    continue
            except ApiError as error:
                self._fail(error)
            except Exception:
                log.exception("watching %s failed", self.resource)
                self.error = ApiError(0, "the watch failed")
            # Listing again is the only way to know that nothing was missed.
            listed = self.error is None
            self._stopped.wait(random.uniform(backoff / 2, backoff))
            backoff = min(backoff * 2, _MAX_BACKOFF)

    def _fail(self, error: ApiError) -> None:
        if not self._stopped.is_set() and not error.gone and str(error) != str(self.error):
            log.warning("cannot watch %s: %s", self.resource, error)
        self.error = error
        for listener in self._error_listeners:
            listener()

    def _pages(self, namespace: str) -> Iterator[Json]:
        return self._client.pages(self.resource, namespace, {"limit": 500, **self._query}, _LIST_SECONDS)

    def _list(self) -> None:
        seen: set[str] = set()
        started = time.monotonic()
        with self._lock:
            before = set(self._items)
        for page in self._pages(self.namespace):
            with self._lock:
                seen.update(self._store(obj, listed=True) for obj in page["items"])
        with self._lock:
            # Of what was remembered meanwhile, only what is newer than the list may be missing from it.
            before.update(key for key, (version, _) in self._items.items() if version <= resource_version_of(page))
            for key in before - seen:
                self._drop(key)
            self._version = page["metadata"]["resourceVersion"]
        self.error, self._heard_at = None, started
        self.synced.set()

    def _watch(self) -> None:
        query = {
            **self._query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": self._watch_seconds,
        }
        path, silence = self.resource.path(self.namespace), self._watch_seconds + _GRACE_SECONDS
        with self._client.stream(path, query, silence) as stream:
            self._stream = stream
            if self._stopped.is_set():
                return
            for line in stream:
                self._handle(orjson.loads(line))
        self._heard_at = time.monotonic()

    def _handle(self, event: Json) -> None:
        obj = event["object"]
        if event["type"] == "ERROR":
            raise from_status(obj, obj.get("code", 500))
        with self._lock:
            if event["type"] == "DELETED":
                if self._items.get(key := _key(obj), (0,))[0] <= resource_version_of(obj):
                    self._drop(key)
            elif event["type"] != "BOOKMARK":
                self._store(obj)
            self._version = obj["metadata"]["resourceVersion"]
        self._heard_at = time.monotonic()

    def _store(self, obj: Json, *, listed: bool = False) -> str:
        key, version = _key(obj), resource_version_of(obj)
        known, old = self._items.get(key, (-1, None))
        # A list is believed even if it looks older: after a restore of etcd, versions do go back.
        if version > known or (listed and (version != known or not version)):
            try:
                new = self._transform(obj, old)
            except ApiError:
                raise
            except Exception as error:
                self._contain(key, error)
                self._drop(key)
            else:
                self._items[key] = version, new
                self._tell(key, old, new)
        return key

    def _drop(self, key: str) -> None:
        if entry := self._items.pop(key, None):
            self._tell(key, entry[1], None)

    def _tell(self, key: str, old: T | None, new: T | None) -> None:
        for listener in self._listeners:
            try:
                listener(old, new)
            except Exception as error:
                self._contain(key, error)

    def _contain(self, key: str, error: Exception) -> None:
        """A ValueError is the object's fault. Anything else is a bug, and gets a traceback."""
        log.warning("ignoring %s %s: %s", self.resource.kind, key, error, exc_info=not isinstance(error, ValueError))


class ConsistentInformer(Informer[T]):
    """Also knows a time up to which its copy has every change. `healthy` says only that the watch is connected.

    Before each watch it reads etcd's current resourceVersion with a consistent list. The copy is complete as of that
    read once the watch has reached that version, or the server has ended it with nothing left to send. Neither happens
    if the network is silent, the API server has lost etcd, or this process cannot keep up.
    """

    complete_as_of = -math.inf
    """A `time.monotonic()`."""
    _checkpoint = (-math.inf, 0)
    _busy_at = 0.0

    def _watch(self) -> None:
        read_at, query = time.monotonic(), {"limit": 1, "fieldSelector": self._query.get("fieldSelector")}
        version = resource_version_of(next(self._client.pages(self.resource, self.namespace, query)))
        if not version:
            raise ApiError(
                HTTPStatus.METHOD_NOT_ALLOWED, f"{self.resource} have no resourceVersion to tell a watch's progress by"
            )
        if version < int(self._version):
            raise ApiError(HTTPStatus.GONE, "the store has gone back in time")
        self._checkpoint, self._busy_at = (read_at, version), time.monotonic()
        self._note_progress()
        super()._watch()
        # With an older etcd, no bookmark ever brings a quiet kind up to the store's version.
        if time.monotonic() - self._busy_at >= _QUIET_SECONDS:
            self.complete_as_of = read_at

    def _handle(self, event: Json) -> None:
        super()._handle(event)
        self._note_progress()
        if event["type"] != "BOOKMARK":
            self._busy_at = time.monotonic()

    def _contain(self, key: str, error: Exception) -> None:
        """A copy that lacks an object is not complete, so the watch fails."""
        super()._contain(key, error)
        raise ApiError(HTTPStatus.UNPROCESSABLE_ENTITY, f"{self.resource.kind} {key} cannot be kept")

    def _note_progress(self) -> None:
        read_at, version = self._checkpoint
        if int(self._version) >= version:
            self.complete_as_of = read_at


def whole(obj: Json, _: object) -> Json:
    obj["metadata"].pop("managedFields", None)
    return obj


def named(name: str) -> Query:
    return {"fieldSelector": f"metadata.name={name}"}


def _key(obj: Json) -> str:
    return qualified(namespace_of(obj), name_of(obj))


def health_by_resource() -> list[tuple[list[str], bool]]:
    health: dict[str, bool] = {}
    # A right that a team has not granted to its Gate is no fault of Holdfast's, and must not raise an admin's alert.
    for informer in filter(lambda informer: not informer.impersonates, _running.copy()):
        name = str(informer.resource)
        health[name] = health.get(name, True) and informer.healthy
    return [([name], healthy) for name, healthy in health.items()]
