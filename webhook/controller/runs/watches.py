"""Watches that wake a waiting run when what it selects changes. They only wake: judging is always on live reads."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from webhook.kube.errors import ApiError, ReadError
from webhook.kube.informer import Informer
from webhook.kube.reader import LiveReader, selector_query
from webhook.kube.selection import Selection
from webhook.meta.objects import Json, name_of


class _Watch:
    def __init__(self, informer: Informer[str], wake: Callable[[str], None]) -> None:
        self.informer = informer
        self.subscribers: set[tuple[str, str]] = set()
        """A run's name, and the one object that it cares about, if it is only one."""
        self._wake = wake
        informer.listen(self._on_change)

    def _on_change(self, old: str | None, new: str | None) -> None:
        for run, name in self.subscribers.copy():
            if name in ("", new or old):
                self._wake(run)


class Watches:
    def __init__(self, reader: LiveReader, wake: Callable[[str], None]) -> None:
        self._reader = reader
        self._wake = wake
        self._watches: dict[Selection, _Watch] = {}
        self._by_run: dict[str, set[Selection]] = {}
        self._lock = threading.Lock()

    def follow(self, run: str, selections: Iterable[Selection] = ()) -> None:
        """Replaces what the run followed before. What cannot be watched is left to the run's polling."""
        wanted, before = set(selections), self._by_run.get(run, set())
        if wanted == before:
            return
        prepared = {added: informer for added in wanted - before if (informer := self._prepare(_shared(added)))}
        with self._lock:
            for selection, informer in prepared.items():
                if (shared := _shared(selection)) not in self._watches:
                    self._watches[shared] = _Watch(informer, self._wake)
                    informer.start()
                self._watches[shared].subscribers.add((run, selection.name))
            for selection in before - wanted:
                watch = self._watches[_shared(selection)]
                watch.subscribers.discard((run, selection.name))
                if not watch.subscribers:
                    self._watches.pop(_shared(selection)).informer.stop()
            self._by_run[run] = (wanted & before) | prepared.keys()
            if not self._by_run[run]:
                del self._by_run[run]
        if prepared:
            self._wake(run)  # for whatever changed between its read and now

    def _prepare(self, selection: Selection) -> Informer[str] | None:
        try:
            connection = self._reader.connection(selection.cluster, identity=selection.identity)
            resource = connection.discovery.find(selection.group, selection.kind, selection.version)
            if selection.gate and not resource.namespaced:
                return None
        except (ReadError, ApiError):
            return None
        return Informer(connection.client, resource, _name, selection.namespace, selector_query(selection))


def _shared(selection: Selection) -> Selection:
    """A hundred runs that each wait on one Deployment need one watch, not a hundred."""
    return replace(selection, name="")


def _name(obj: Json, _: object) -> str:
    return name_of(obj)
