"""Acting as somebody else: https://kubernetes.io/docs/reference/access-authn-authz/authentication/#user-impersonation"""

from dataclasses import dataclass
from urllib.parse import quote

from webhook.api.names import GATE_ACCOUNT
from webhook.api.reference import PolicyRef


@dataclass(frozen=True, slots=True)
class Impersonation:
    """The API server decides whether the real credentials allow it."""

    user: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: tuple[tuple[str, str], ...] = ()

    def headers(self) -> list[tuple[str, str]]:
        headers = [("Impersonate-User", self.user), *(("Impersonate-Group", group) for group in self.groups)]
        headers += [("Impersonate-Uid", self.uid)] if self.uid else ()
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for key, value in self.extra]
        return [(name, value.strip()) for name, value in headers]


def account_username(namespace: str, name: str) -> str:
    return f"system:serviceaccount:{namespace}:{name}"


def identity_of(policy: PolicyRef) -> Impersonation | None:
    """Whom the policy acts as. None for a GatePolicy, which acts as Holdfast.

    No group is asked for, so Holdfast needs no right to impersonate one. The API server adds those of a ServiceAccount.
    """
    return Impersonation(account_username(policy.namespace, GATE_ACCOUNT)) if policy.namespace else None
