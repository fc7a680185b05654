"""What a rerun revokes and starts. The command goes by this, and so does the controller when a result asks for one."""

from collections.abc import Sequence
from datetime import datetime

from webhook.api.base import Metadata
from webhook.api.run import CheckRef, GateRun
from webhook.policy.compiled import Policy


def with_heirs(run: GateRun, runs: Sequence[GateRun]) -> list[GateRun]:
    """The run's newest attempt, and any other run that would go on using one of its outcomes."""
    newest = {other.spec.key: other for other in sorted([run, *runs], key=lambda other: other.spec.attempt)}
    chosen = newest.pop(run.spec.key)

    def sources(other: GateRun) -> set[str | None]:
        return {ref.inherit_from for ref in other.spec.checks} | {check.inherited_from for check in other.status.checks}

    return [chosen, *(other for other in newest.values() if sources(other) & {run.name, chosen.name})]


def next_attempt(run: GateRun, policy: Policy, now: datetime) -> GateRun | None:
    """With the checks as they are now, since mending one is the usual reason for a rerun. None if none is left."""
    checks = filter(None, (policy.check(run.spec.phase, ref.name) for ref in run.spec.checks))
    refs = [CheckRef(name=check.name, digest=check.digest) for check in checks]
    if not refs:
        return None
    attempt = run.spec.attempt + 1
    spec = run.spec.replace(attempt=attempt, checks=refs, asked_at=now, answered_at=None, revoked=False)
    metadata = Metadata(name=f"{run.spec.key}-{attempt}", labels=run.metadata.labels)
    return GateRun(metadata=metadata, spec=spec)
