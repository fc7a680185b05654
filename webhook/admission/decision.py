"""A decision, and the words for it. Each message must make sense with no other context."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from webhook.admission.suggestions import how_to_follow
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Phase, Target
from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json
from webhook.meta.text import first_lines
from webhook.policy.matching import Match

_MAX_FINDINGS_SHOWN = 10


class Verdict(StrEnum):
    ADMIT = "Admit"
    DENY = "Deny"
    WAIT = "Wait"


class Effect(StrEnum):
    """What a finding does to the request. Those that leave an Event are also its reason."""

    DENIED = "Denied"
    WAITING = "Waiting"
    WARNED = "Warned"
    AUDITED = "Audited"
    WAIVED = "Waived"
    NOT_WAIVED = "NotWaived"
    ROLLED_BACK = "RolledBack"
    TOLERATED = "Tolerated"
    FINISHING = "Finishing"
    IN_USE = "InUse"
    NOT_RUN = "NotRun"
    NOT_RECORDED = "NotRecorded"


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    effect: Effect
    policy: PolicyRef
    phase: Phase
    target: Target
    check: str = ""
    """Empty if the policy as a whole has something to say."""
    text: str
    """Continues `policy P, check C `."""
    run: str = ""
    cascade: bool = False
    blocked: bool = False
    """Something could not be read."""
    max_wait: timedelta = timedelta()
    """How long its policy keeps a request waiting."""
    for_people: bool = False
    """It waits for somebody's answer, which takes longer than any request can be held."""
    waiver: GateWaiver | None = None
    """The one that lifted the check."""

    def __str__(self) -> str:
        check = f", check {self.check}" if self.check else ""
        return f"{f'{self.target}: ' if self.cascade else ''}policy {self.policy}{check} {self.text}"


def finding(
    effect: Effect,
    match: Match,
    text: str,
    *,
    check: str = "",
    run: str = "",
    blocked: bool = False,
    for_people: bool = False,
    waiver: GateWaiver | None = None,
) -> Finding:
    return Finding(
        effect=effect,
        policy=match.policy.ref,
        phase=match.phase,
        target=match.target,
        check=check,
        text=text,
        run=run,
        cascade=match.parent is not None,
        blocked=blocked,
        max_wait=match.policy.spec.max_wait,
        for_people=for_people,
        waiver=waiver,
    )


def refusal(
    match: Match, text: str, *, check: str = "", run: str = "", blocked: bool = False, busy: bool = False
) -> Finding:
    """What a failure does under the match's action. With `busy` there is no verdict yet, so the client waits."""
    if match.action == "Audit":
        effect = Effect.AUDITED
    elif match.action == "Warn" or (match.request.dry_run and match.policy.spec.on_dry_run == "Warn"):
        effect = Effect.WARNED
    else:
        effect = Effect.WAITING if busy else Effect.DENIED
    return finding(effect, match, text, check=check, run=run, blocked=blocked)


def failure_text(message: str, *, judged: bool) -> str:
    return f"{'failed' if judged else 'could not be judged'}: {message}"


@dataclass(frozen=True, slots=True)
class RunUpdate:
    """A merge patch of a run's `spec`."""

    name: str
    spec: Json
    resource_version: str | None = None
    """With it, the patch fails if the run has changed since it was read, as it has if it was just revoked."""


@dataclass(slots=True)
class Decision:
    findings: list[Finding] = field(default_factory=list)
    start: list[GateRun] = field(default_factory=list)
    """Runs to create before waiting."""
    answered: list[GateRun] = field(default_factory=list)
    """Finished runs that the verdict rests on."""
    updates: list[RunUpdate] = field(default_factory=list)
    """What must be noted in runs before the verdict is given, such as that a pass is used."""
    records: list[GateRun] = field(default_factory=list)
    """Post-delete runs to create, or to renew if they exist, before admitting."""
    must_record: bool = False
    """Whether the delete is kept back if its post-delete runs cannot be stored. Only the action Deny does that."""
    keys: set[str] = field(default_factory=set)
    """The keys of the runs whose progress could change the verdict."""
    disputed: bool = False
    """A run has passed a check that this request does not. The request's copy of its target may be out of date."""
    exists: Target | None = None
    """The request would create this object, but there is one with its name already."""
    waiting_since: datetime | None = None
    checks_timed: list[tuple[PolicyRef, Phase, str, float]] = field(default_factory=list)
    """The policy, phase, outcome and seconds of each check that was judged."""

    def having(self, *effects: Effect) -> list[Finding]:
        return [found for found in self.findings if found.effect in effects]

    @property
    def max_wait(self) -> timedelta:
        return max((wait.max_wait for wait in self.having(Effect.WAITING)), default=timedelta())

    @property
    def waits_for_people(self) -> bool:
        return any(wait.for_people for wait in self.having(Effect.WAITING))

    @property
    def worth_holding(self) -> bool:
        return self.verdict is Verdict.WAIT and not self.waits_for_people

    @property
    def verdict(self) -> Verdict:
        effects = {found.effect for found in self.findings}
        if self.exists or Effect.DENIED in effects:
            return Verdict.DENY
        return Verdict.WAIT if Effect.WAITING in effects else Verdict.ADMIT

    @property
    def message(self) -> str:
        if denials := self.having(Effect.DENIED):
            return _lines(denials)
        if self.exists:
            return f"{self.exists} already exists"
        if waits := self.having(Effect.WAITING):
            if self.waits_for_people:
                return f"{_lines(waits)}\nNothing has been changed. Repeat this command once it has been approved."
            follow = how_to_follow(wait.target for wait in waits)
            return (
                f"{_lines(waits)}\nNothing has been changed yet, and the checks carry on. "
                f"It is safe to repeat this command: it joins the same run. {follow}"
            )
        return ""

    @property
    def warnings(self) -> list[str]:
        silent = (Effect.DENIED, Effect.WAITING, Effect.AUDITED)
        return [str(found) for found in self.findings if found.effect not in silent]


def _lines(findings: list[Finding]) -> str:
    return "\n".join(first_lines(findings, _MAX_FINDINGS_SHOWN))
