"""Refusing a policy or template that does not compile, or a Gate or approval that its author may not write."""

from collections.abc import Iterable

from webhook.admission.decision import Verdict
from webhook.api import names
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import APPROVALS, TEMPLATES
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, describe, dig, kind_of
from webhook.policy.advice import advise
from webhook.policy.compiled import Policy
from webhook.policy.request import Request
from webhook.policy.store import PolicyStore
from webhook.server.answer import ANSWER_MARGIN, Answer
from webhook.server.approval_writes import review_approval
from webhook.server.gate_writes import GateWrite
from webhook.server.settings import ServerSettings
from webhook.server.template_writes import review_template

_UNPROTECTED = {"deletionProtection": False}
_RETRY_AFTER = 2


class Validator:
    def __init__(self, settings: ServerSettings, client: Client, policies: PolicyStore) -> None:
        self._settings = settings
        self._client = client
        self._policies = policies

    def review(self, request: Request, timeout: float) -> Answer:
        if request.old_target and _spec(request.old_target) == _spec(request.target):
            return Answer(Verdict.ADMIT)  # one that was stored broken can still be labelled, and lose its finalizers
        deadline = Deadline.after(max(timeout - ANSWER_MARGIN, timeout / 2))
        try:
            if kind_of(request.target) == TEMPLATES.group_kind:
                return review_template(request, self._policies, self._client, deadline)
            if kind_of(request.target) == APPROVALS.group_kind:
                return review_approval(request, self._policies, self._client, deadline)
            return self._review_policy(request, deadline)
        except ApiError as error:
            verdict = Verdict.WAIT if error.transient else Verdict.DENY
            return Answer(verdict, f"{describe(request.target)} cannot be judged: {error}", retry_after=_RETRY_AFTER)

    def _review_policy(self, request: Request, deadline: Deadline) -> Answer:
        settings, old = self._settings, request.old_target
        templates = self._policies.live_templates(deadline)
        policy = Policy(request.target, settings.system_namespace, settings.teams, templates)
        if policy.errors:
            if old and _spec(old) | _UNPROTECTED == _spec(request.target) | _UNPROTECTED:
                return Answer(Verdict.ADMIT)  # or a broken policy with deletionProtection could not be deleted
            return _refusal(policy, "does not compile", policy.errors)
        warnings = [f"{missing}, so this gate is shut until there is" for missing in policy.missing_templates]
        if policy.ref.namespace:
            write = GateWrite(self._client, policy, request, deadline)
            if refusals := list(write.refusals()):
                return _refusal(policy, "is not allowed", refusals)
            warnings += write.warnings if settings.teams.enabled else [names.TEAMS_ARE_OFF]
        return Answer(Verdict.ADMIT, warnings=[*warnings, *map(str, advise(policy))])


def _spec(obj: Json) -> Json:
    spec: Json = dig(obj, "spec", default={})
    return spec


def _refusal(policy: Policy, verdict: str, reasons: Iterable[object]) -> Answer:
    return Answer(Verdict.DENY, "\n".join((f"{policy.ref.kind} {policy.ref} {verdict}:", *map(str, reasons))))
