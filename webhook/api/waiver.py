"""GateWaiver: break-glass that needs no change to the gated manifest."""

from typing import Literal

from pydantic import Field

from webhook.api.base import Authored, Metadata, Model, Time
from webhook.api.run import Phase

MAX_REASON_LENGTH = 1024


class WaiverTarget(Authored):
    group: str | None = None
    """The API group. `""` is the core group."""
    kind: str | None = None
    """The kind."""
    namespace: str | None = None
    """The namespace. A Namespace counts as being in itself."""
    name: str | None = None
    """The name."""


class GateWaiverSpec(Authored):
    policy: str = Field(min_length=1)
    """The GatePolicy to waive, a Gate as `NAMESPACE/NAME`, or `*` for all."""
    reason: str = Field(pattern=r"\S", max_length=MAX_REASON_LENGTH)
    """Why. It is shown with every use."""
    expires_at: Time
    """When the waiver stops applying."""
    checks: list[str] | None = Field(default=None, min_length=1)
    """Only these checks. Without it, the waiver also lifts `sticky`."""
    phases: list[Phase] | None = Field(default=None, min_length=1)
    """Only these phases."""
    users: list[str] | None = Field(default=None, min_length=1)
    """Only requests from these users."""
    target: WaiverTarget | None = None
    """Only this object. With `kind` Namespace or CustomResourceDefinition, also what is deleted with it."""
    created_by: str | None = Field(default=None, min_length=1, max_length=512)
    """Who creates it. The API server refuses anyone but the caller, and any later change."""


class GateWaiverStatus(Model):
    created_by: str | None = None
    """Who created it, if `spec.createdBy` does not say and the webhook saw the request."""


class GateWaiver(Authored):
    """Lets requests past a gate until it expires. What is left out matches anything. Each use is recorded."""

    api_version: Literal["holdfast.dev/v1alpha1"]
    kind: Literal["GateWaiver"]
    metadata: Metadata
    spec: GateWaiverSpec
    """What is waived, why, and until when."""
    status: GateWaiverStatus | None = None
    """What Holdfast knows of it. Only the leading controller writes this."""

    @property
    def creator(self) -> str | None:
        return self.spec.created_by or (self.status.created_by if self.status else None)
