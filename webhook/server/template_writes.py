"""Judging a write of a GateTemplate. It changes every policy that uses it, so it must leave each of them whole."""

from webhook.admission.decision import Verdict
from webhook.api.reference import PolicyRef
from webhook.kube.client import Client
from webhook.kube.resources import GATES, POLICIES
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, is_terminating, name_of
from webhook.meta.text import first_lines
from webhook.policy.compiled import Policy
from webhook.policy.request import Request
from webhook.policy.store import PolicyStore
from webhook.policy.template_problems import examine_template
from webhook.policy.templates import templates_named
from webhook.server.answer import Answer

_MAX_NAMED = 5


def review_template(request: Request, policies: PolicyStore, client: Client, deadline: Deadline) -> Answer:
    """Raises ApiError."""
    name = name_of(request.target)
    if request.operation == "DELETE":
        if users := _users(name, policies, client, deadline):
            return _refusal(f"GateTemplate {name} is in use. First take it out of these policies:", _some(users))
        return Answer(Verdict.ADMIT)
    examined = examine_template(request.target)
    if examined.problems:
        return _refusal(f"GateTemplate {name} does not compile:", list(map(str, examined.problems)))
    warnings, broken = list(map(str, examined.warnings)), []
    for policy in policies.all():
        if name not in policy.templates or policy.errors:
            continue
        if deadline.passed:
            warnings.append("there was no time to try it with every policy that uses it; see whether they stay Ready")
            break
        if errors := _with(policy, request.target).errors:
            broken.append(f"{policy.ref.kind} {policy.ref}: {errors[0]}")
    if broken and request.operation == "UPDATE":
        return _refusal(f"this change to GateTemplate {name} would shut the gates that use it:", _some(broken))
    # A policy that has been waiting for a new template is shut already.
    return Answer(Verdict.ADMIT, warnings=[*warnings, *_some(broken)])


def _with(policy: Policy, template: Json) -> Policy:
    return policy.with_templates((policy.templates | {name_of(template): template}).get)


def _users(name: str, policies: PolicyStore, client: Client, deadline: Deadline) -> list[str]:
    """Read live, because the watch may not have seen the policy that was deleted just before."""
    resources = (POLICIES, GATES) if policies.teams.enabled else (POLICIES,)
    stored = (obj for resource in resources for obj in client.list(resource, timeout=deadline.seconds_left))
    refs = (PolicyRef.of(obj) for obj in stored if name in templates_named(obj) and not is_terminating(obj))
    return [f"{ref.kind} {ref}" for ref in refs]


def _some(lines: list[str]) -> list[str]:
    return first_lines(lines, _MAX_NAMED)


def _refusal(headline: str, lines: list[str]) -> Answer:
    return Answer(Verdict.DENY, "\n".join((headline, *lines)))
