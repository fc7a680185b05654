"""One message, whatever its format and its receiver."""

from dataclasses import dataclass, field
from datetime import datetime

from webhook.api.reference import PolicyRef
from webhook.meta.objects import Json

MAX_TEXT_LENGTH = 4096


@dataclass(frozen=True, slots=True, kw_only=True)
class Notification:
    id: str
    reason: str
    time: datetime
    subject: str
    """What it is about, such as `Deployment shop/web`."""
    message: str
    policy: PolicyRef | None = None
    user: str = ""
    """Who did what it tells of."""
    hints: tuple[str, ...] = ()
    """What to type, a line each."""
    details: Json = field(default_factory=dict)
    """For programs."""
    repeat_key: str = ""
    """What the tries of a retrying client have in common. Empty if it cannot repeat."""
