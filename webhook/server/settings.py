"""The flags of `holdfast serve` that bear on how it answers requests."""

from dataclasses import dataclass
from pathlib import Path

from webhook.policy.teams import TEAMS_OFF, Teams
from webhook.reporting.notifications.record import NO_RECORD, Record


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerSettings:
    system_namespace: str
    tls_secret: str
    client_ca: Path | None
    client_name: str | None
    max_holds: int
    no_wait_for: frozenset[str] = frozenset()
    """Users whose requests are answered at once and never held, because they retry by themselves."""
    teams: Teams = TEAMS_OFF
    record: Record = NO_RECORD
