"""What only the cluster can tell about a Gate that is being written: its kinds, its author, and its neighbours."""

from collections.abc import Iterator

from webhook.admission import match_conditions
from webhook.api import names
from webhook.api.policy import MatchResource
from webhook.kube.access import account_info, may, rule_text
from webhook.kube.account import READ_VERBS, account_may_not
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import KindNotServed
from webhook.kube.resources import GATES, JOBS, Resource
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, name_of
from webhook.policy.compiled import Policy
from webhook.policy.request import Request
from webhook.policy.teams import MAX_GATES


class GateWrite:
    """One write of a Gate that compiles."""

    def __init__(self, client: Client, gate: Policy, request: Request, deadline: Deadline) -> None:
        self._client = client
        self._gate = gate
        self._request = request
        self._deadline = deadline
        self._discovery = Discovery(client)
        self.warnings: list[str] = []
        """Complete once all of `refusals` has been read."""

    def refusals(self) -> Iterator[str]:
        """Raises ApiError."""
        if self._request.operation == "CREATE" and self._count_others() >= MAX_GATES:
            yield f"its namespace has {MAX_GATES} Gates already, which is the limit. One Gate can have many checks"
        if (length := match_conditions.length_for_gate(self._gate)) > match_conditions.MAX_LENGTH:
            yield (
                f"spec.match is too long for the API server: as a match condition it has {length:,} characters, "
                f"and the limit is {match_conditions.MAX_LENGTH:,}. Give fewer names, or a shorter objectSelector"
            )
        for index, entry in enumerate(self._gate.spec.match.resources):
            if problem := self._why_not_matched(entry):
                yield f"spec.match.resources[{index}]: {problem}"
        # A Job can run as any ServiceAccount in its namespace, so whoever may create one gains nothing by this.
        if (check := self._check_that_uses_the_account()) and not self._may(self._request.user_info, "create", JOBS):
            yield (
                f"check {check} reads or runs something as ServiceAccount {names.GATE_ACCOUNT}, "
                f"but {self._lacks(['create'], JOBS)}"
            )

    def _count_others(self) -> int:
        gates = self._client.list(GATES, self._gate.ref.namespace, timeout=self._deadline.seconds_left)
        return sum(name_of(gate) != self._gate.name for gate in gates)

    def _why_not_matched(self, entry: MatchResource) -> str | None:
        try:
            resource = self._discovery.find(entry.group, entry.kind, timeout=self._deadline.seconds_left)
        except KindNotServed as error:
            if not entry.resource:
                return f"{error}. If its CRD comes later, add `resource` (the plural), by which your rights are judged"
            resource = Resource(entry.group, "", entry.resource, entry.kind)
            # The API server matches by the plural, which could be that of a kind that a Gate may not match.
            taken = self._discovery.resolve(str(resource), self._deadline.seconds_left)
            if taken and str(taken) == str(resource):
                return f"{error}, and {resource} is the plural of {taken.kind}"
        if not resource.namespaced:
            return f"{entry.kind} is cluster-scoped, and a Gate matches only namespaced kinds"
        if entry.resource not in (None, resource.plural):
            return f"the plural of {entry.kind} is {resource.plural}, not {entry.resource}"
        if lacking := [verb for verb in ("update", "delete") if not self._may(self._request.user_info, verb, resource)]:
            return f"a Gate matches only what its author may update and delete, and {self._lacks(lacking, resource)}"
        # Only a warning, because the account's binding may come later in the same apply.
        home = self._gate.ref.namespace
        if not self._may(account_info(home, names.GATE_ACCOUNT), "get", resource):
            missing = account_may_not(resource, home, READ_VERBS)
            self.warnings.append(f"it does not gate {resource} yet: {missing}")
        return None

    def _check_that_uses_the_account(self) -> str | None:
        """Any template may, now or after its next edit."""
        for phase, checks in self._gate.checks.items():
            for written, check in zip(self._gate.spec.checks(phase), checks, strict=True):
                if written.use or check.uses_rights:
                    return check.name
        return None

    def _may(self, user: Json, verb: str, resource: Resource) -> bool:
        namespace, timeout = self._gate.ref.namespace, self._deadline.seconds_left
        return may(self._client, user, verb, resource=resource, namespace=namespace, timeout=timeout)

    def _lacks(self, verbs: list[str], resource: Resource) -> str:
        user, namespace = self._request.username, self._gate.ref.namespace
        return (
            f"{user} may not {' or '.join(verbs)} {resource} in namespace {namespace}. "
            f"Grant them the rule {rule_text(resource, verbs)} there"
        )
