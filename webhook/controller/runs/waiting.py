"""Which runs wait for people, for the metrics."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun


def approval_waits(runs: Iterable[GateRun], now: datetime) -> defaultdict[PolicyRef, list[float]]:
    """The seconds that each has waited so far."""
    waits = defaultdict(list)
    for run in runs:
        check = None if run.status.result.final else run.status.current_check
        if check and check.approval and check.started_at:
            waits[run.policy].append((now - check.started_at).total_seconds())
    return waits
