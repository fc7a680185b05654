"""The result of a health rule, in Argo CD's words."""

from collections.abc import Iterable
from dataclasses import dataclass

HEALTHY = "Healthy"
SUSPENDED = "Suspended"
PROGRESSING = "Progressing"
DEGRADED = "Degraded"
UNKNOWN = "Unknown"


@dataclass(frozen=True, slots=True)
class Health:
    status: str
    message: str = ""

    @property
    def is_healthy(self) -> bool:
        return self.status == HEALTHY


def worst(findings: Iterable[Health]) -> Health | None:
    """The first of the worst findings. A pause goes before unfinished work, because it explains it."""
    order = (DEGRADED, UNKNOWN, SUSPENDED, PROGRESSING, HEALTHY)
    return min(findings, key=lambda health: order.index(health.status), default=None)
