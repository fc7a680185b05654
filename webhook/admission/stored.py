"""What the API server has stored of a request's target, now and before.

A review does not say whether a write that was admitted was then stored, so the API server's history is asked. Where
Holdfast may not read the kind, and offline, nothing is known. Every method raises Busy.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from webhook.api.run import Change
from webhook.kube.errors import Busy, HistoryGoneError, ReadError
from webhook.kube.selection import Selection, confined
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, generated_prefix, resource_version_of
from webhook.policy.matching import Match
from webhook.policy.revision import REPLICAS, Pointer

if TYPE_CHECKING:
    from webhook.kube.targets import Targets


class StoredObjects:
    """Lasts for one decision."""

    def __init__(self, targets: "Targets | None", deadline: Deadline) -> None:
        self._targets = targets
        self._deadline = deadline
        self._current: dict[Selection, tuple[Json | None, str]] = {}
        self._replicas: dict[Selection, Pointer] = {}

    def change(self, match: Match) -> Change:
        request = match.request
        new = None if request.operation == "DELETE" else request.target
        return match.policy.revisions.change(request.stored, new, self._replicas_of(match))

    def exists(self, match: Match) -> bool:
        """Reads anew each time."""
        self._current.pop(_selection(match), None)
        return self._read(match)[0] is not None

    def stamped(self, match: Match, change: Change) -> Change:
        """The change, with a resourceVersion from which a later request can ask what has happened since."""
        request = match.request
        if request.operation == "DELETE":
            return change  # a delete that was carried out leaves nothing with that UID to ask about
        obj, version = self._read(match)
        # The stored object's own version may be days old, and the API server keeps only minutes of history.
        if obj and request.old_target and match.policy.revisions.has_moved(change, obj):
            version = str(resource_version_of(request.old_target))
        return change.replace(resource_version=version)

    def has_changed(self, match: Match, change: Change) -> bool | None:
        """Whether the object was changed between that stamp and this request. None if the history is gone."""
        old = match.request.old_target
        if not (self._targets and change.resource_version.isdigit()):
            return False
        if old and resource_version_of(old) <= int(change.resource_version):
            return False
        with _unless_unreadable():
            try:
                states = self._targets.changes(_selection(match), change.resource_version, self._deadline)
                return _shows_change(match, change, states)
            except HistoryGoneError:
                return None
        return False

    def _read(self, match: Match) -> tuple[Json | None, str]:
        selection = _selection(match)
        if self._targets and selection not in self._current:
            with _unless_unreadable():
                self._current[selection] = self._targets.current(selection, self._deadline)
        return self._current.setdefault(selection, (None, ""))

    def _replicas_of(self, match: Match) -> Pointer:
        target = match.target
        kind = Selection(target.group, target.kind, target.version)
        if self._targets and kind not in self._replicas:
            with _unless_unreadable():
                path = self._targets.replicas_path(kind, self._deadline)
                self._replicas[kind] = tuple(path.split(".")[1:]) or REPLICAS
        return self._replicas.setdefault(kind, REPLICAS)


def has_generated_name(match: Match) -> bool:
    return match.request.operation == "CREATE" and bool(generated_prefix(match.request.target))


def _selection(match: Match) -> Selection:
    target = match.target
    name = "" if has_generated_name(match) else target.name
    return confined(Selection(target.group, target.kind, target.version, target.namespace, name), match.policy.ref)


def _shows_change(match: Match, change: Change, states: Iterator[Json]) -> bool | None:
    request, revisions = match.request, match.policy.revisions
    if has_generated_name(match):
        wanted = match.target.name, revisions.of(request.target)
        return any((generated_prefix(obj), revisions.of(obj)) == wanted for obj in states)
    if request.old_target is None:
        return next(states, None) is not None
    # Only up to the object that this request replaces. If that is out of date, the API server refuses the write.
    last = resource_version_of(request.old_target)
    for obj in states:
        if resource_version_of(obj) > last:
            return False
        if revisions.has_moved(change, obj):
            return True
        if resource_version_of(obj) == last:
            return False
    return None


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    try:
        yield
    except Busy:
        raise
    except ReadError:
        return
