"""Which GateApprovals belong to a run."""

from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from webhook.api.approval import GateApproval
from webhook.api.run import GateRun
from webhook.checks.context import Context
from webhook.kube.resources import APPROVALS
from webhook.kube.selection import Selection
from webhook.meta.objects import Json, dig


def came_after(created: datetime | None, run: GateRun) -> bool:
    """Whether an approval that was created then can be meant for this run, and not for another with its name.

    Names are used again, and the next attempt's can be foreseen. The API server sets both times, in whole seconds.
    """
    began = run.metadata.creation_timestamp
    return bool(created and began and created > began)


def answers_among(objects: list[Json], run: GateRun) -> list[GateApproval]:
    """The run's answers, oldest first, including those of people who do not count."""
    answers = []
    for obj in objects:
        if dig(obj, "spec", "run") == run.name:
            with suppress(ValidationError):
                answers.append(GateApproval.model_validate(obj))
    own = [answer for answer in answers if came_after(answer.metadata.creation_timestamp, run)]
    return sorted(own, key=lambda answer: (answer.metadata.creation_timestamp, answer.metadata.name))


def read_answers(run: GateRun, context: Context) -> list[GateApproval]:
    """Reads them as Holdfast, so a Gate's account needs no right to them. Raises ReadError."""
    if run.metadata.creation_timestamp is None:
        return []  # it has not been stored yet
    return answers_among(list(context.as_holdfast.select(Selection(*APPROVALS.group_kind))), run)
