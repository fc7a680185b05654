"""An informer's values by something that they have in common, so that finding a few does not go through all."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

from webhook.kube.informer import Informer


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Key = TypeVar("Key", bound=Hashable)
T = TypeVar("T", bound=_Named)


class Index(Generic[Key, T]):
    """For a cluster-scoped kind. Make it before the informer starts, and before any listener that reads it."""

    def __init__(self, informer: Informer[T], key_of: Callable[[T], Key | None]) -> None:
        """A value whose key is None is left out."""
        self._key_of = key_of
        self._values: dict[Key, dict[str, T]] = {}
        self._lock = threading.Lock()
        informer.listen(self._on_change)

    def get(self, key: Key) -> list[T]:
        with self._lock:
            return list(self._values.get(key, {}).values())

    def _on_change(self, old: T | None, new: T | None) -> None:
        with self._lock:
            if old and (key := self._key_of(old)) is not None:
                del self._values[key][old.name]
                if not self._values[key]:
                    del self._values[key]
            if new and (key := self._key_of(new)) is not None:
                self._values.setdefault(key, {})[new.name] = new
