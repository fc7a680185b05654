"""Answering a run, for `approve` and `reject`. Every authenticated user may create a GateApproval."""

import time
from typing import Literal

from webhook.api import names
from webhook.api.approval import MAX_REASON_LENGTH
from webhook.cli import terminal
from webhook.cli.options import Format
from webhook.cli.session import CommandError, Session
from webhook.cli.targets import RUN_NAME
from webhook.kube.errors import ApiError
from webhook.kube.resources import APPROVALS, RUNS
from webhook.meta.objects import Json, name_of

_TRIES = 5


def answer(
    session: Session, run: str, decision: Literal["Approved", "Rejected"], *, reason: str, output: Format
) -> None:
    if not RUN_NAME.fullmatch(run):
        raise CommandError(
            f"{run!r} is not a run's name. An object could change after you have looked at it, so give the run "
            f"that the requester was told, or that this shows: {session.command('holdfast', 'status')}"
        )
    if len(reason) > MAX_REASON_LENGTH:
        raise CommandError(f"--reason must be at most {MAX_REASON_LENGTH} characters")
    user = session.own_user()
    spec = {"run": run, "decision": decision, "user": user} | ({"reason": reason} if reason else {})
    created = _create(session, {"metadata": {"generateName": f"{run}-"}, "spec": spec})
    if output is Format.JSON:
        about = {"name": name_of(created), "run": run, "decision": decision, "reason": reason or None}
        terminal.show_json(about | {"user": user["username"]})
    else:
        terminal.show([terminal.line(f"{decision} run {run} as {user['username']}."), *_how_to_follow(session, run)])
    session.name_cluster()


def _how_to_follow(session: Session, run: str) -> list[terminal.Line]:
    """A user who may read only results needs `-n`, and gets no hint if the namespace is not known."""
    if not (session.namespace or session.may_list(RUNS)):
        return []
    where = () if session.may_list(RUNS) else ("-n", session.namespace or "")
    return [terminal.hint("Where it stands", session.command("holdfast", "status", run, *where), 0)]


def _create(session: Session, fields: Json, tries: int = _TRIES) -> Json:
    try:
        return session.client.create(APPROVALS, {"apiVersion": names.API_VERSION, "kind": APPROVALS.kind, **fields})
    except ApiError as error:
        if error.denying_webhook and error.throttled and tries > 1:  # the run is only a moment old
            time.sleep(1)
            return _create(session, fields, tries - 1)
        if error.denying_webhook:
            raise CommandError(str(error).partition("denied the request: ")[2] or str(error)) from None
        if error.not_permitted:
            raise CommandError(f"{error}. Ask an admin for the ClusterRole holdfast-approve") from None
        raise
