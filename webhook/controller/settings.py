"""What `holdfast controller` is told."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from webhook.api import names
from webhook.policy.teams import TEAMS_OFF, Teams
from webhook.reporting.notifications.record import NO_RECORD, Record


@dataclass(frozen=True, slots=True)
class ControllerSettings:
    identity: str
    system_namespace: str = names.SYSTEM_NAMESPACE
    url: str | None = None
    """Where the API server finds the webhook. None means the Service."""
    tls_secret: str = names.TLS_SECRET
    external_tls: bool = False
    certificate_lifetime: timedelta = timedelta(days=90)
    token_lifetime: timedelta = timedelta(hours=1)
    max_jobs: int = 10
    max_runs: int = 200
    keep_runs_for: timedelta = timedelta(hours=24)
    teams: Teams = TEAMS_OFF
    record: Record = NO_RECORD

    @property
    def webhook_url(self) -> str:
        return self.url or f"https://{names.WEBHOOK}.{self.system_namespace}.svc"

    @property
    def webhook_host(self) -> str:
        return urlsplit(self.webhook_url).hostname or ""
