"""The watches that find deploys. Each costs a thread and a connection, so policies that need the same one share it."""

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass

from webhook.kube.account import account_may
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.identity import Impersonation
from webhook.kube.informer import Informer
from webhook.kube.resources import Resource
from webhook.meta.objects import Json, name_of, namespace_of, qualified
from webhook.runs.deploys import ObservedRevision

log = logging.getLogger(__name__)

NAMESPACES_WATCHED_SINGLY = 8
"""Up to this many, a watch of each is cheaper than hearing of every object of the kind in a large cluster."""
_EVERYWHERE = ""
_READ_AGAIN_AFTER = 2.0

_Name = tuple[str, str]
"""An object's namespace and name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """What policies must have in common to share a watch."""

    resource: Resource
    labels: str
    identity: Impersonation | None
    judges_health: bool
    """A health script runs on the watch's thread, and must not delay the policies that have no use for it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Observer:
    """One policy's part in following a kind. A watch's thread calls it."""

    observe: Callable[[Json, ObservedRevision | None, bool], ObservedRevision]
    """From the object, what was known of it, and whether everything had been listed before."""
    changed: Callable[[ObservedRevision], None]
    """The object has come, changed or gone."""
    refused: Callable[[], None]
    """A subscription has become `too_wide`."""


class Subscription:
    """What one policy knows of the objects that one watch reports."""

    def __init__(self, watch: "_Watch", namespaces: Collection[str], observer: Observer) -> None:
        self.watch = watch
        self.namespaces = namespaces
        """Empty for all."""
        self.observer = observer
        self._observed: dict[str, ObservedRevision] = {}
        self._caught_up = not watch.subscriptions
        self._stalled = False
        self._ended = threading.Event()

    @property
    def synced(self) -> bool:
        return self._caught_up and self.watch.informer.synced.is_set()

    @property
    def healthy(self) -> bool:
        return self._caught_up and self.watch.informer.healthy

    @property
    def failing(self) -> bool:
        return self._stalled or self.watch.informer.error is not None

    @property
    def too_wide(self) -> bool:
        """The right to watch every namespace has been taken away, and the policy needs only some."""
        informer, error = self.watch.informer, self.watch.informer.error
        is_wider = bool(self.namespaces) and informer.namespace == _EVERYWHERE
        return is_wider and informer.synced.is_set() and error is not None and error.forbidden

    def get(self, namespace: str, name: str) -> ObservedRevision | None:
        return self._observed.get(qualified(namespace, name))

    def start(self) -> None:
        """The first subscription starts the watch. A later one has missed its list, and makes one of its own."""
        if self._caught_up:
            self.watch.informer.start()
        else:
            threading.Thread(target=self._catch_up, name="catch-up", daemon=True).start()

    def report_all(self) -> None:
        for observed in self._observed.copy().values():
            self.observer.changed(observed)

    def end(self) -> None:
        self._ended.set()

    def see(self, obj: Json) -> None:
        namespace, name = namespace_of(obj), name_of(obj)
        if self.namespaces and namespace not in self.namespaces:
            return
        key = qualified(namespace, name)
        old = self._observed.get(key)
        try:
            new = self.observer.observe(obj, old, self.synced)
        except Exception as error:  # it must not hide the object from the other policies
            log.warning("ignoring %s: %s", key, error, exc_info=not isinstance(error, ValueError))
            self.forget(namespace, name)
            return
        self._observed[key] = new
        if new != old:
            self.observer.changed(new)

    def forget(self, namespace: str, name: str) -> None:
        if old := self._observed.pop(qualified(namespace, name), None):
            self.observer.changed(old)

    def _catch_up(self) -> None:
        singly = 0 < len(self.namespaces) <= NAMESPACES_WATCHED_SINGLY
        while not self._ended.is_set():
            try:
                for namespace in self.namespaces if singly else (_EVERYWHERE,):
                    self.watch.informer.replay(namespace, self.see)
            except Exception as error:  # as in a watch, an odd answer must not end the process
                if not self._stalled:
                    resource, is_bug = self.watch.source.resource, not isinstance(error, ApiError)
                    log.warning("cannot list %s: %s", resource, error, exc_info=is_bug)
                self._stalled = True
                self._ended.wait(_READ_AGAIN_AFTER)
            else:
                self._stalled, self._caught_up = False, True
                return


class _Watch:
    def __init__(self, client: Client, source: Source, namespace: str) -> None:
        self.source = source
        self.subscriptions: tuple[Subscription, ...] = ()
        """Replaced rather than edited, because the watch's thread reads it without a lock."""
        self.informer = Informer(client, source.resource, self._hand_out, namespace, {"labelSelector": source.labels})
        self.informer.listen(self._on_change)
        self.informer.listen_for_errors(self._on_error)

    def _hand_out(self, obj: Json, _: object) -> _Name:
        for subscription in self.subscriptions:
            subscription.see(obj)
        return namespace_of(obj), name_of(obj)

    def _on_change(self, old: _Name | None, new: _Name | None) -> None:
        if old and not new:
            for subscription in self.subscriptions:
                subscription.forget(*old)

    def _on_error(self) -> None:
        for subscription in self.subscriptions:
            if subscription.too_wide:
                subscription.observer.refused()


class DeployWatches:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._watches: dict[Source, dict[str, _Watch]] = {}
        self._lock = threading.Lock()

    def subscribe(self, source: Source, namespaces: Collection[str], observer: Observer) -> dict[str, Subscription]:
        """By the namespace that is watched, which is empty for the whole cluster. Raises ApiError."""
        client = self._client.impersonating(source.identity)
        wanted, subscriptions = frozenset(namespaces), {}
        with self._lock:
            singly = bool(wanted) and not self._watches_everywhere(client, source, wanted)
            watches = self._watches.setdefault(source, {})
            for namespace in wanted if singly else (_EVERYWHERE,):
                if namespace not in watches:
                    watches[namespace] = _Watch(client, source, namespace)
                watch = watches[namespace]
                subscription = Subscription(watch, {namespace} if singly else wanted, observer)
                subscriptions[namespace] = subscription
                watch.subscriptions += (subscription,)
                subscription.start()
        return subscriptions

    def unsubscribe(self, subscription: Subscription) -> None:
        subscription.end()
        watch = subscription.watch
        with self._lock:
            watch.subscriptions = tuple(other for other in watch.subscriptions if other is not subscription)
            if not watch.subscriptions:
                watch.informer.stop()
                del self._watches[watch.source][watch.informer.namespace]
                if not self._watches[watch.source]:
                    del self._watches[watch.source]

    def _watches_everywhere(self, client: Client, source: Source, namespaces: frozenset[str]) -> bool:
        """An admin may have granted the kind in only the namespaces that policies name."""
        watches = self._watches.get(source, {})
        if _EVERYWHERE in watches and watches[_EVERYWHERE].informer.healthy:
            return True
        if len(namespaces.union(watches)) <= NAMESPACES_WATCHED_SINGLY:
            return False
        return all(account_may(client, verb, source.resource, _EVERYWHERE) for verb in ("list", "watch"))
