"""The one function that writes conditions."""

from datetime import datetime
from typing import Literal

from webhook.api.base import Condition
from webhook.meta.text import shorten

MAX_MESSAGE_LENGTH = 1024
_STATUS: dict[bool | None, Literal["True", "False", "Unknown"]] = {True: "True", False: "False", None: "Unknown"}


def with_condition(
    conditions: list[Condition],
    kind: str,
    holds: bool | None,
    *,
    reason: str,
    message: str,
    generation: int,
    now: datetime,
) -> list[Condition]:
    """Returns the conditions with this one set, sorted by type. Its transition time changes only with its status."""
    status = _STATUS[holds]
    since = next((old.last_transition_time for old in conditions if (old.type, old.status) == (kind, status)), None)
    condition = Condition(
        type=kind,
        status=status,
        reason=reason,
        message=shorten(message, MAX_MESSAGE_LENGTH),
        observed_generation=generation,
        last_transition_time=since or now.replace(microsecond=0),
    )
    return sorted([*(old for old in conditions if old.type != kind), condition], key=lambda old: old.type)
