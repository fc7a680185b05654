"""The one description of something that happened. Each sink takes from it what it needs."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from webhook.api import names
from webhook.api.policy import Failure
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase, Target
from webhook.api.waiver import GateWaiver

MAX_MESSAGE_LENGTH = 1024
"""The API server refuses a Kubernetes Event with a longer note."""


class Category(Enum):
    REVIEW = auto()
    """A review was answered, dry runs and plain admits included."""
    FINDING = auto()
    """A policy denied, delayed, warned about or excused a real request."""
    CHECK = auto()
    """A check was judged in a review."""
    JOB = auto()
    """A Job check ended."""
    RUN = auto()
    """A run reached its final result."""
    NOTICE = auto()
    """Something else that the target's people should know, such as that a run has started."""
    OWNER_NOTICE = auto()
    """A notice whose target comes from an ownerReference, and so may have the wrong scope or no UID."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestInfo:
    uid: str
    operation: str
    user: str
    dry_run: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    category: Category
    policy: PolicyRef
    target: Target
    policy_uid: str = ""
    phase: Phase | None = None
    run: str = ""
    check: str = ""
    user: str = ""
    """Who approved or rejected."""
    waiver: GateWaiver | None = None
    request: RequestInfo | None = None
    result: str = ""
    """The review's verdict, the finding's effect, or the result of the check, Job or run."""
    seconds: float = 0.0
    reason: str = ""
    """The reason of the Kubernetes Event. Without one, no Kubernetes Event is written."""
    message: str = ""
    warning: bool = True
    topic: str = ""
    """Events with the same policy, target, reason and topic are repeats of one fact."""
    failure: Failure | None = None
    """The entry for the policy's `status.recentFailures`."""


class Sink(Protocol):
    def record(self, event: Event) -> None:
        """Must not block: a request may be waiting."""


def policy_as_target(ref: PolicyRef, uid: str) -> Target:
    return Target(
        group=names.GROUP, version=names.VERSION, kind=ref.kind, namespace=ref.namespace, name=ref.name, uid=uid
    )
