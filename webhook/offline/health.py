"""The health of objects in files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from webhook.checks.redaction import scrub
from webhook.languages.errors import EvaluationError
from webhook.languages.health import UNKNOWN, Health, HealthRules, Library, declares_status
from webhook.languages.lua import LuaPool
from webhook.meta.objects import CRD, Json, describe, kind_defined_by, kind_of
from webhook.offline.files import read_objects
from webhook.policy.request import reference


@dataclass(frozen=True, slots=True)
class Assessment:
    obj: Json
    health: Health
    gate_refuses: str = ""
    """Why `requireHealthy` would not pass, although the rule says Healthy."""

    def lines(self) -> list[str]:
        line = ": ".join(filter(None, (describe(self.obj), self.health.status, self.health.message.strip())))
        return [line, *([f"  note: requireHealthy would not pass: {self.gate_refuses}"] if self.gate_refuses else [])]

    def to_json(self) -> Json:
        return {
            "target": reference(self.obj).to_json(),
            "status": self.health.status,
            "message": self.health.message,
            "passesGate": self.health.is_healthy and not self.gate_refuses,
        }


def assess_files(
    paths: Sequence[Path], libraries: Sequence[Path], now: datetime, *, status_optional: bool
) -> list[Assessment]:
    objects = read_objects(paths)
    crds = [obj for obj in objects if kind_of(obj) == CRD]

    def never_has_status(obj: Json) -> bool:
        return any(kind_defined_by(crd) == kind_of(obj) and not declares_status(crd, obj) for crd in crds)

    with LuaPool(1) as lua:
        rules = HealthRules(Library.load(libraries), lua)
        return [_assess(obj, rules, now, status_optional=status_optional or never_has_status(obj)) for obj in objects]


def _assess(obj: Json, rules: HealthRules, now: datetime, *, status_optional: bool) -> Assessment:
    try:
        health = rules.assess(obj, now)
        for_gate = rules.assess_for_gate(obj, now, status_optional=status_optional) if health.is_healthy else None
    except EvaluationError as error:
        return Assessment(obj, Health(UNKNOWN, scrub(str(error), [obj])))
    if not health.status:
        return Assessment(obj, Health(UNKNOWN, "the health script returned no status"))
    refusal = for_gate.message if for_gate and not for_gate.is_healthy else ""
    return Assessment(obj, Health(health.status, scrub(health.message, [obj])), scrub(refusal, [obj]))
