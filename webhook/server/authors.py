"""Noting who writes a waiver or deletes a policy. The controller sees that it happened, and only a review says who."""

from webhook.admission.decision import Verdict
from webhook.meta.objects import describe, dig, uid_of
from webhook.policy.request import Request
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.waivers import CREATION, DELETION, edit
from webhook.server.answer import Answer


def note_author(request: Request, notes: Notes) -> Answer:
    """It refuses nothing. The note is stored first, so whoever sees the write finds its note."""
    generation = dig(request.target, "metadata", "generation")
    write = {"CREATE": CREATION, "UPDATE": edit(generation), "DELETE": DELETION}[request.operation]
    if not request.dry_run and generation != dig(request.old_target, "metadata", "generation"):
        text = f"{request.operation.capitalize()} of {describe(request.target)} by {request.username}"
        notes.note_author(uid_of(request.target), write, user=request.username, text=text)
    return Answer(Verdict.ADMIT)
