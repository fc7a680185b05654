"""Who may approve, and what their answers add up to."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from webhook.api.approval import Approval, ApprovalStatus, Approver, GateApproval, GateApprovalSpec
from webhook.api.check import Check
from webhook.api.run import CheckStatus, GateRun, Phase
from webhook.checks.approval.answers import read_answers
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.checks.location import Location
from webhook.checks.shape import check_duration, refuse_other_fields, refuse_templates
from webhook.meta.objects import Json

MAX_TIMEOUT = timedelta(days=30)

_SERVICE_ACCOUNT = "system:serviceaccount:"


@dataclass(frozen=True, slots=True)
class ApprovalCount:
    needed: int
    approved_by: list[str]
    rejection: GateApprovalSpec | None = None

    @property
    def decided(self) -> bool:
        return self.rejection is not None or len(self.approved_by) >= self.needed

    def to_status(self) -> ApprovalStatus:
        rejected_by = self.rejection.user.username if self.rejection else None
        return ApprovalStatus(needed=self.needed, approved_by=self.approved_by, rejected_by=rejected_by)


class ApprovalCheck(CompiledCheck):
    field = "approval"
    noun = "request for approval"
    remembered = True
    asks_people = True

    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        super().__init__(check, phase, location)
        assert check.approval
        refuse_other_fields(check, "approval", phase, location)
        _check_shape(check.approval, phase, location.at("approval"))
        self.spec = check.approval
        self.timeout = check.approval.timeout
        self.waivable = check.approval.waivable
        self.input_reads = frozenset()

    @property
    def uses_rights(self) -> bool:
        return False

    def filled(self, variables: Variables) -> Json:
        return {}

    def awaited(self, run: GateRun, sender: str, context: Context) -> str:
        """Reads the answers itself, so that a retry just after the last approval is held until the run has seen it."""
        senders = {*senders_of(run), sender}
        counted = self.count(run, read_answers(run, context), senders)
        if counted.decided:
            return ""
        return f"{self.wanted(counted, senders)}\nTo approve it: holdfast approve {run.name}"

    def why_not_for(self, status: CheckStatus, sender: str) -> str:
        approved_by = set(status.approval.approved_by if status.approval else ())
        if self.spec.allow_requester or sender not in approved_by or len(approved_by) > self.spec.count:
            return ""
        return "it needs your own approval, and nobody who sends the request counts"

    def why_not_counted(self, user: Approver, senders: Collection[str]) -> str:
        name = user.username
        if name in senders and not self.spec.allow_requester:
            return f"{name} sent the request, so somebody else must answer"
        if name not in self.spec.users:
            if set(self.spec.groups).isdisjoint(user.groups):
                return f"it takes answers only from {self._approvers()}, and not from {name}"
            if name.startswith(_SERVICE_ACCOUNT):
                return f"{name} is a ServiceAccount, which counts only if the check's `users` names it"
        return ""

    def count(self, run: GateRun, answers: Iterable[GateApproval], senders: Collection[str]) -> ApprovalCount:
        """`answers` are the run's. Those that came after the check's time was up are left out."""
        deadline = next((status.deadline for status in run.status.checks if status.name == self.name), None)
        approved_by = set()
        rejection = None
        for answer in answers:
            spec, created = answer.spec, answer.metadata.creation_timestamp
            if deadline and created and created > deadline:
                continue
            if spec.decision == "Approved" and not self.why_not_counted(spec.user, senders):
                approved_by.add(spec.user.username)
            # Sending the request afterwards takes an approval back, but not a rejection.
            if spec.decision == "Rejected" and not self.why_not_counted(spec.user, [run.spec.requester]):
                rejection = rejection or spec
        return ApprovalCount(self.spec.count, sorted(approved_by), rejection)

    def wanted(self, counted: ApprovalCount, senders: Collection[str]) -> str:
        people = "1 approval" if counted.needed == 1 else f"{counted.needed} approvals"
        others = "" if self.spec.allow_requester else f", other than {', '.join(sorted(senders))}"
        so_far = f". So far: {', '.join(counted.approved_by)}" if counted.approved_by else ""
        return f"needs {people} from {self._approvers()}{others}{so_far}"

    def _approvers(self) -> str:
        return " or ".join(
            [*(f"group {group}" for group in self.spec.groups), *(f"user {user}" for user in self.spec.users)]
        )


def senders_of(run: GateRun) -> set[str]:
    return {run.spec.requester, *(run.spec.senders or ())}


def _check_shape(approval: Approval, phase: Phase, location: Location) -> None:
    if not phase.gates:
        location.report("applies only before a deploy or a delete, while there is still something to approve")
    # With a template, whoever writes the target could choose who approves it.
    refuse_templates({"groups": approval.groups, "users": approval.users}, location)
    if not (approval.groups or approval.users):
        location.report("needs groups or users, to say who may approve")
    elif not approval.groups and approval.count > len(set(approval.users)):
        location.at("count").report(f"is more than the {len(set(approval.users))} that `users` names")
    check_duration(approval.timeout, location.at("timeout"), MAX_TIMEOUT)
