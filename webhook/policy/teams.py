"""What an admin has allowed teams to do."""

import re
from dataclasses import dataclass

from webhook.meta.urls import parse_url

MAX_GATES = 20
"""In one namespace."""

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"([a-z0-9]([-a-z0-9._]*[a-z0-9.])?|\[[0-9a-f:.]+\])(:[1-9][0-9]{0,4})?")


@dataclass(frozen=True, slots=True, kw_only=True)
class Teams:
    enabled: bool = False
    """Without it, no Gate is in force."""
    allowed_hosts: frozenset[str] = frozenset()
    """What a Gate may call, as `parse_host` gives it. A host without a port is allowed on every port."""

    def allows(self, url: str) -> bool:
        """By the parser that the request itself is made with, so that the two cannot disagree about the host."""
        try:
            parts = parse_url(url.strip())
        except ValueError:
            return False
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme or "")
        return not self.allowed_hosts.isdisjoint((parts.host, f"{parts.host}:{port}"))


TEAMS_OFF = Teams()


def parse_host(text: str) -> str:
    """Raises ValueError."""
    if not _HOST.fullmatch(host := text.strip().lower()):
        raise ValueError(f"{text!r} is not HOST or HOST:PORT, such as prometheus.monitoring.svc:9090")
    return host
