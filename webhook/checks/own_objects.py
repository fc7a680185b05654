"""What runs create is never a target, the content of a cascade, or a selected object.

The run's label only says which run to ask, since anyone can set a label. The run's status, which only the controller
writes, says whether the object is its own. What a Gate's run creates is hidden from that Gate alone, or a team could
take any Job past an admin's policies.
"""

from collections.abc import Callable, Sequence
from functools import partial

from pydantic import ValidationError

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun
from webhook.checks.kinds import created_by
from webhook.kube.errors import Busy, ReadError
from webhook.kube.selection import Reader, Selection
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, labels_of

FindRun = Callable[[str], GateRun | None]


def is_own(obj: Json, find_run: FindRun, viewer: PolicyRef | None, *, elsewhere: bool = False) -> bool:
    name = labels_of(obj).get(names.RUN_LABEL)
    run = find_run(name) if name else None
    if run is None or (run.policy.namespace and run.policy != viewer):
        return False
    return created_by(run, obj, elsewhere=elsewhere)


def finding_runs(select: Callable[[Selection], Sequence[Json]]) -> FindRun:
    """Reads each run once. One that may not be read vouches for nothing. Raises Busy."""
    known: dict[str, GateRun | None] = {}

    def find(name: str) -> GateRun | None:
        if name not in known:
            try:
                found = select(Selection(names.GROUP, "GateRun", name=name))
                known[name] = next(map(GateRun.without_input, found), None)
            except Busy:
                raise
            except (ReadError, ValidationError):
                known[name] = None
        return known[name]

    return find


class WithoutOwnObjects:
    """A Reader that leaves out what runs have created."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        deadline = Deadline.after(timeout)
        objects = self._reader.select(selection, timeout)
        find_run = finding_runs(lambda run: self._reader.select(run, deadline.seconds_left))
        own = partial(is_own, find_run=find_run, viewer=selection.gate, elsewhere=selection.cluster is not None)
        # A long list is parsed one page at a time, which a copy would undo.
        if not any(map(own, objects)):
            return objects
        return [obj for obj in objects if not own(obj)]

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        return self._reader.definition(selection, timeout)
