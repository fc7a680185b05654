"""Who gets an event: the record gets all, and each entry of a policy's `notify` those that it lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from webhook.api.base import SecretRef
from webhook.api.notify import Format, Notify
from webhook.api.reference import PolicyRef
from webhook.meta.digest import digest
from webhook.reporting.notifications.record import Record

Kind = Literal["record", "policy", "gate"]


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Destination:
    url: str | None = None
    secret_ref: SecretRef | None = None
    format: Format = "CloudEvents"
    policy: PolicyRef | None = None
    """Whose it is. None for the record."""
    policy_uid: str = ""

    @property
    def kind(self) -> Kind:
        if self.policy is None:
            return "record"
        return "gate" if self.policy.namespace else "policy"

    @property
    def key(self) -> str:
        """Stored in runs. The record's is no digest, because its URL may be a credential."""
        if self.policy is None:
            return "record"
        return digest(self.url, self.secret_ref and self.secret_ref.to_json(), self.format)[:12]

    def __repr__(self) -> str:
        """Without the URL, which no log or message may have."""
        whose = f"the receiver of policy {self.policy}" if self.policy else "the record's sink"
        return f"{whose} in Secret {self.secret_ref.namespace}/{self.secret_ref.name}" if self.secret_ref else whose


def subscribers(entries: Iterable[Notify], policy: PolicyRef, uid: str, reason: str | None) -> list[Destination]:
    """The receivers of this reason, or of any reason for None. One that is listed twice is there once."""
    found = (
        Destination(url=entry.url, secret_ref=entry.secret_ref, format=entry.format, policy=policy, policy_uid=uid)
        for entry in entries
        if reason is None or reason in entry.events
    )
    return list(dict.fromkeys(found))


def destination_of(record: Record, system_namespace: str) -> Destination | None:
    secret_ref = SecretRef(namespace=system_namespace, name=record.secret) if record.secret else None
    return Destination(url=record.url, secret_ref=secret_ref) if record.url or secret_ref else None
