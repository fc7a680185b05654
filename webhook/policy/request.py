"""An admission request, as far as a gate cares."""

from dataclasses import dataclass, field
from typing import Literal

from webhook.api.run import Target
from webhook.meta.objects import Json, api_version_of, generated_prefix, group_of, name_of, namespace_of, uid_of

Operation = Literal["CREATE", "UPDATE", "DELETE"]


@dataclass(frozen=True, slots=True)
class Request:
    operation: Operation
    target: Json
    """The incoming object, or on DELETE the stored one. Names come from here: a collection delete carries none."""
    old_target: Json | None = None
    """The stored object, on UPDATE only."""
    user_info: Json = field(default_factory=lambda: {"username": "", "groups": []})
    dry_run: bool = False
    subresource: str = ""
    uid: str = ""
    sent_version: str = ""
    """The API version that the client used, if known. The API server may have converted the objects to another."""
    resource: str = ""
    """The plural name of the target's kind, if a review has told it."""
    preview: bool = False
    """It is a dry run only so that nothing is written. Expressions see the real request that it stands for."""

    @property
    def stored(self) -> Json | None:
        """The object that the request would replace or delete."""
        return self.target if self.operation == "DELETE" else self.old_target

    @property
    def username(self) -> str:
        return str(self.user_info.get("username", ""))


def reference(obj: Json, *, creating: bool = False) -> Target:
    """While an object is being created its UID, and a generated name, differ on each attempt."""
    return Target(
        group=group_of(obj),
        version=api_version_of(obj),
        kind=str(obj.get("kind", "")),
        namespace=namespace_of(obj),
        name=(creating and generated_prefix(obj)) or name_of(obj),
        uid="" if creating else uid_of(obj),
    )
