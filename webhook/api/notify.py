"""`spec.notify`: where a policy's events are sent, and what a run remembers of those that are still to be sent."""

from typing import Literal

from pydantic import Field

from webhook.api.base import Authored, Frozen, MicroTime, SecretRef

Reason = Literal[
    "Denied",
    "Waiting",
    "Admitted",
    "Warned",
    "Audited",
    "Waived",
    "NotWaived",
    "RolledBack",
    "Tolerated",
    "Finishing",
    "InUse",
    "NotRecorded",
    "DeleteRecorded",
    "DependentNotDeleted",
    "DeletionProtected",
    "PolicyDeleted",
    "ApprovalNeeded",
    "Approved",
    "Rejected",
    "RunPassed",
    "RunFailed",
    "RunError",
    "RunCancelled",
    "PassExpired",
]
Format = Literal["CloudEvents", "Slack"]

DEFAULT_REASONS: tuple[Reason, ...] = ("Denied", "Waived", "RunFailed", "RunError", "ApprovalNeeded")


class Notify(Authored):
    events: list[Reason] = Field(default_factory=lambda: list(DEFAULT_REASONS), min_length=1, max_length=64)
    """The reasons to send. By default `Denied`, `Waived`, `RunFailed`, `RunError` and `ApprovalNeeded`."""
    url: str | None = Field(default=None, min_length=1, max_length=4096)
    """Where to POST them. It takes no `$[[ ]]`. Keep a URL that is a credential, as Slack's is, in the Secret."""
    secret_ref: SecretRef | None = None
    """A Secret with `url`, which replaces the one above, and optionally `hmacKey`, with which each body is signed."""
    format: Format = "CloudEvents"
    """`CloudEvents` is structured JSON. `Slack` is a message for an incoming webhook."""


class UnsentEvent(Frozen):
    id: str
    """The same on every delivery."""
    reason: str
    """What happened, such as `RunFailed`."""
    time: MicroTime
    """When it did."""
    message: str
    """What happened, for people."""
    check: str = ""
    """The check that it is about."""
    user: str = ""
    """Who approved or rejected."""
    sent_to: list[str] = Field(default_factory=list)
    """A digest of each receiver that has it already."""
