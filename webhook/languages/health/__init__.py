"""Whether an object is Healthy: by a script from a library, a built-in rule, or common conventions."""

from webhook.languages.health.crds import declares_status
from webhook.languages.health.generation import is_observed, why_unobserved
from webhook.languages.health.library import Library
from webhook.languages.health.rules import HealthRules
from webhook.languages.health.sources import LibraryError
from webhook.languages.health.status import DEGRADED, HEALTHY, UNKNOWN, Health

__all__ = [
    "DEGRADED",
    "HEALTHY",
    "UNKNOWN",
    "Health",
    "HealthRules",
    "Library",
    "LibraryError",
    "declares_status",
    "is_observed",
    "why_unobserved",
]
