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


class SharedJudgements:
    def __init__(self) -> None:
        self._judged: dict[Policy, Judgement] = {}
        self._lock = Lock()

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


@dataclass(slots=True)
class _ReviewsOfRequest:
    called: set[PolicyRef] = field(default_factory=set)
    under_way: int = 0
    shared: SharedJudgements = field(default_factory=SharedJudgements)


class SiblingReviews:
    """Each review has a uid of its own, so those of one request are known by their content and by overlapping."""

    def __init__(self) -> None:
        self._requests: dict[str, _ReviewsOfRequest] = {}
        self._lock = Lock()

    @contextmanager
    def join(self, request: Request, waivers: Sequence[GateWaiver], called: PolicyRef) -> Iterator[SharedJudgements]:
        key = digest(replace(request, uid=""), sorted(waiver.metadata.resource_version or "" for waiver in waivers))
        with self._lock:
            reviews = self._requests.get(key)
            if reviews is None or called in reviews.called:  # a policy is called once, so this is a later request
                reviews = self._requests[key] = _ReviewsOfRequest()
            reviews.called.add(called)
            reviews.under_way += 1
        try:
            yield reviews.shared
        finally:
            with self._lock:
                reviews.under_way -= 1
                if not reviews.under_way and self._requests.get(key) is reviews:
                    del self._requests[key]
