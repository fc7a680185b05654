"""What a check comes to."""

from dataclasses import dataclass
from enum import StrEnum

from webhook.kube.errors import Busy, ReadError
from webhook.languages.errors import BusyError, UnreadError


class State(StrEnum):
    PASS = "Pass"
    SKIPPED = "Skipped"
    FAIL = "Fail"
    PENDING = "Pending"
    ERROR = "Error"


@dataclass(frozen=True, slots=True)
class Outcome:
    state: State
    message: str = ""
    """Why it did not pass. The pass of a whole check has one only if `onError: Pass` let it through."""
    blocked: bool = False
    """The check could not read what it needs."""
    busy: bool = False
    """An Error that is no verdict, because an API server is busy. The client is told to retry."""

    @property
    def admits(self) -> bool:
        return self.state in (State.PASS, State.SKIPPED)


PASSED = Outcome(State.PASS)
SKIPPED = Outcome(State.SKIPPED)


def failed(message: str) -> Outcome:
    return Outcome(State.FAIL, message)


def read_failed(error: ReadError, prefix: str = "") -> Outcome:
    return Outcome(State.ERROR, f"{prefix}{error}", blocked=True, busy=isinstance(error, Busy))


def errored(message: object) -> Outcome:
    return Outcome(
        State.ERROR, str(message), blocked=isinstance(message, UnreadError), busy=isinstance(message, BusyError)
    )
