"""Which resources a cluster serves: by group and kind, or by what one would type to kubectl."""

import time
from collections.abc import Iterator

from webhook.kube.client import TIMEOUT, Client
from webhook.kube.errors import ApiError, KindNotServed, ReadError
from webhook.kube.resources import Resource
from webhook.meta.clock import Deadline, Monotonic
from webhook.meta.objects import Json, dig

REMEMBER_SECONDS = 30.0


class Discovery:
    """A resource that is found is remembered briefly. A missing one is not, so a new CRD is seen at once."""

    def __init__(self, client: Client, monotonic: Monotonic = time.monotonic) -> None:
        self._client = client
        self._monotonic = monotonic
        self._found: dict[tuple[str, str, str], tuple[Resource, Deadline]] = {}

    def find(self, group: str, kind: str, version: str = "", timeout: float = TIMEOUT) -> Resource:
        """Without `version`, the most preferred one that has the kind. Raises ReadError or ApiError."""
        key = group, kind, version
        if (known := self._found.get(key)) and not known[1].passed:
            return known[0]
        resource = self._look_up(group, kind, version, Deadline.after(timeout))
        self._found[key] = resource, Deadline.after(REMEMBER_SECONDS, self._monotonic)
        return resource

    def forget(self, resource: Resource) -> None:
        """For when a read shows that the resource is no longer served."""
        for version in ("", resource.version):
            self._found.pop((resource.group, resource.kind, version), None)

    def resolve(self, typed: str, timeout: float = TIMEOUT) -> Resource | None:
        """From `deploy`, `Deployment` or `deployments.v1.apps`. Groups are tried in the server's order."""
        word, _, suffix = typed.lower().partition(".")
        deadline = Deadline.after(timeout)
        for group, version in self._group_versions(deadline):
            if suffix and suffix not in (group, f"{version}.{group}"):
                continue
            try:
                entries = self._entries(group, version, deadline)
            except ApiError as error:
                if not group or error.no_answer:
                    raise
                continue  # one broken aggregated API must not hide the groups after it
            for name, entry in entries.items():
                spellings = (name, entry.get("singularName"), entry["kind"].lower(), *entry.get("shortNames", ()))
                if word in spellings and "/" not in name:
                    return _resource(group, version, name, entries)
        return None

    def _look_up(self, group: str, kind: str, version: str, deadline: Deadline) -> Resource:
        versions = _versions(self._get(f"/apis/{group}", deadline)) if group else ["v1"]
        for served in sorted(versions, key=lambda candidate: candidate != version):
            entries = self._entries(group, served, deadline)
            for name, entry in entries.items():
                if entry["kind"] != kind or "/" in name:
                    continue
                resource = _resource(group, served, name, entries)
                if version in ("", served):
                    return resource
                # Not KindNotServed: such objects may well exist, so `whenEmpty: Pass` must not cover this.
                raise ReadError(f"{kind} is served as {resource.api_version}, not in version {version}")
        where = f"group {group}" if group else "the core group"
        raise KindNotServed(f"the cluster serves no kind {kind} in {where}")

    def _group_versions(self, deadline: Deadline) -> Iterator[tuple[str, str]]:
        yield "", "v1"
        for group in self._get("/apis", deadline).get("groups") or ():
            for version in _versions(group):
                yield group["name"], version

    def _entries(self, group: str, version: str, deadline: Deadline) -> dict[str, Json]:
        """Resources by their plural, and subresources as `plural/name`."""
        listing = self._get(f"/apis/{group}/{version}" if group else "/api/v1", deadline)
        return {entry["name"]: entry for entry in listing.get("resources") or ()}

    def _get(self, path: str, deadline: Deadline) -> Json:
        try:
            return self._client.request("GET", path, timeout=deadline.seconds_left)
        except ApiError as error:
            if error.not_found:
                return {}
            raise


def _versions(group: Json) -> list[str]:
    """The preferred one first."""
    preferred = dig(group, "preferredVersion", "version")
    return sorted((entry["version"] for entry in group.get("versions") or ()), key=lambda name: name != preferred)


def _resource(group: str, version: str, plural: str, entries: dict[str, Json]) -> Resource:
    return Resource(
        group,
        version,
        plural,
        kind=entries[plural]["kind"],
        namespaced=entries[plural]["namespaced"],
        has_status=f"{plural}/status" in entries,
        has_scale=f"{plural}/scale" in entries,
    )
