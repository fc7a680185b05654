"""Shares work among the reviews of one denied request.

The API server calls the webhooks of all matching policies at once, and each denial lists what every other policy says.
If each review judged them all, 50 policies would be judged 2,500 times. No verdict rests on what is shared: a review
joins only after its own policy, judged afresh, has denied.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock

from webhook.admission.judging import Judgement
from webhook.api.reference import PolicyRef
from webhook.api.waiver import GateWaiver
from webhook.meta.clock import Deadline
from webhook.meta.digest import digest
from webhook.policy.compiled import Policy
from webhook.policy.request import Request


@dataclass(slots=True)
class SharedJudgements:
    joined: set[PolicyRef] = field(default_factory=set)
    present: int = 0
    _judged: dict[Policy, Judgement] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def of(
        self, policies: Iterable[Policy], judge: Callable[[Policy], Judgement], deadline: Deadline
    ) -> list[Judgement]:
        """One review judges while the others wait. If the time runs out, they have only their own denial."""
        if not self._lock.acquire(timeout=deadline.seconds_left):
            return []
        try:
            return [self._once(policy, judge) for policy in policies]
        finally:
            self._lock.release()

    def _once(self, policy: Policy, judge: Callable[[Policy], Judgement]) -> Judgement:
        if known := self._judged.get(policy):
            return known
        judgement = judge(policy)
        self._judged[policy] = replace(judgement, checks_timed=[])  # only the review that judged counts them
        return judgement


class SiblingReviews:
    """Each review has a uid of its own, so those of one request are known by their content and by overlapping."""

    def __init__(self) -> None:
        self._requests: dict[str, SharedJudgements] = {}
        self._lock = Lock()

    @contextmanager
    def join(self, request: Request, waivers: Sequence[GateWaiver], called: PolicyRef) -> Iterator[SharedJudgements]:
        key = digest(replace(request, uid=""), sorted(waiver.metadata.resource_version or "" for waiver in waivers))
        with self._lock:
            shared = self._requests.get(key)
            if shared is None or called in shared.joined:  # a policy is called once, so this is a later request
                shared = self._requests[key] = SharedJudgements()
            shared.joined.add(called)
            shared.present += 1
        try:
            yield shared
        finally:
            with self._lock:
                shared.present -= 1
                if not shared.present and self._requests.get(key) is shared:
                    del self._requests[key]
