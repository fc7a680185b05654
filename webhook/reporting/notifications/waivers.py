"""What the record says of a waiver."""

from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json
from webhook.reporting.notifications.notes import Notes

UNKNOWN = "unknown"
CREATION = "create"
DELETION = "delete"


def edit(generation: int | None) -> str:
    """Names the write that gave an object this generation, as CREATION and DELETION name theirs."""
    return f"generation {generation}"


def creator_of(waiver: GateWaiver, notes: Notes) -> str | None:
    """The webhook's note is there before the waiver is, and the status only a moment after. Raises ApiError."""
    if waiver.creator:
        return waiver.creator
    author = notes.author(waiver.metadata.uid or "", CREATION)
    return author.user if author else None


def describe_waiver(waiver: GateWaiver, creator: str | None) -> Json:
    metadata = waiver.metadata.to_json()
    identity = {"name": metadata["name"], "uid": metadata.get("uid"), "createdAt": metadata.get("creationTimestamp")}
    return identity | waiver.spec.to_json() | {"createdBy": creator or UNKNOWN}


def how_to_end(waiver: GateWaiver) -> str:
    return f"To end it early: kubectl delete gatewaiver {waiver.metadata.name}"
