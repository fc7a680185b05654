"""Joins the unconditional patches of one object that arrive together.

Each member of a release notes its use in the same run. The API server applies a patch again whenever another has got
in first, so ten at once would cost it up to 55 attempts, and every member would wait for them.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from webhook.kube.errors import ApiError
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json


@dataclass(slots=True)
class _Batch:
    patch: Json = field(default_factory=dict)
    written: bool = False
    error: ApiError | None = None


@dataclass(slots=True)
class _Queue:
    """The patches of one object."""

    next_batch: _Batch = field(default_factory=_Batch)
    writing: threading.Lock = field(default_factory=threading.Lock)
    senders: int = 0


class PatchBatches:
    """A patch that finds no other under way is sent at once. Those that come meanwhile go next, as one."""

    def __init__(self, write: Callable[[str, Json, Deadline], None]) -> None:
        self._write = write
        self._queues: dict[str, _Queue] = {}
        self._lock = threading.Lock()

    def patch(self, name: str, patch: Json, deadline: Deadline) -> None:
        """Returns once it is stored. Raises ApiError, after which it may be stored all the same, as with any write."""
        with self._lock:
            queue = self._queues.setdefault(name, _Queue())
            batch = queue.next_batch
            batch.patch = _combined(batch.patch, patch)
            queue.senders += 1
        try:
            if queue.writing.acquire(timeout=deadline.seconds_left):
                try:
                    self._send(name, queue, batch, deadline)
                finally:
                    queue.writing.release()
        finally:
            with self._lock:
                queue.senders -= 1
                if not queue.senders:
                    del self._queues[name]
        if not batch.written:
            raise batch.error or ApiError(0, f"an earlier write of {name} did not finish in time")

    def _send(self, name: str, queue: _Queue, batch: _Batch, deadline: Deadline) -> None:
        with self._lock:
            if queue.next_batch is not batch:
                return  # another of its senders had the turn first
            queue.next_batch = _Batch()
        try:
            self._write(name, batch.patch, deadline)
        except ApiError as error:
            batch.error = error
        else:
            batch.written = True


def _combined(first: Json, second: Json) -> Json:
    """One JSON merge patch with the effect of both, as long as the second fills in nothing that the first removes."""
    combined = dict(first)
    for key, new in second.items():
        old = first.get(key)
        combined[key] = _combined(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return combined
