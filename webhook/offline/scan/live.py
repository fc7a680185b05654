"""Sets up a scan of a real cluster. Everything is read as the user, for a Gate too."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.reader import LiveReader
from webhook.kube.resources import GATES, NAMESPACES, POLICIES, TEMPLATES, WAIVERS, Resource
from webhook.languages.health import Library
from webhook.meta.objects import Json, dig, find_condition
from webhook.offline.engines import engines
from webhook.offline.files import InputError
from webhook.offline.metrics import Series
from webhook.offline.policies import PolicySet, given_policies
from webhook.offline.scan.listing import LiveLister
from webhook.offline.scan.results import Scan
from webhook.offline.scan.scanner import Progress, Scanner, always_denying
from webhook.offline.stored import templates_and_waivers

# A Gate that is not Ready for one of these reasons is not scanned. It may name a host or a kind that it is not allowed.
_REFUSED = (names.DOES_NOT_COMPILE, names.KIND_NOT_ALLOWED, names.MISSING_PERMISSION, names.TOO_MANY_GATES)


@dataclass(frozen=True, slots=True)
class ScanOptions:
    policies: Sequence[Path]
    libraries: Sequence[Path]
    metrics: Mapping[str, Series]
    user_info: Json
    system_namespace: str


def scan_cluster(scan: Scan, client: Client, options: ScanOptions, progress: Progress) -> None:
    """Fills in `scan`. Raises ApiError and what is in BAD_INPUT."""
    given = given_policies(options.policies, scan.namespace or client.namespace)
    library = Library.load(options.libraries)
    _require_namespace(client, scan.namespace)
    found = [*templates_and_waivers(client), *given] if given else _stored(client, scan)
    policy_set = PolicySet.of(map(always_denying, found), options.system_namespace)
    if given:
        policy_set.refuse_problems()
    policy_set.refuse_unknown_metrics(options.metrics)
    reader = LiveReader(client, as_holdfast=False)
    with engines(reader, reader.secret, options.metrics, library) as environment:
        Scanner(scan, policy_set, LiveLister(reader.local), environment, options.user_info).run(progress)


def _require_namespace(client: Client, name: str) -> None:
    """A misspelt name would have nothing in it to deny."""
    with suppress(ApiError):
        if name and client.get(NAMESPACES, "", name) is None:
            raise InputError(f"there is no Namespace {name}")


def _stored(client: Client, scan: Scan) -> list[Json]:
    """A team may read its Gates and no GatePolicy. It gets a scan of those, which says what it lacks."""

    def listed(resource: Resource, namespace: str = "") -> list[Json]:
        try:
            return client.list(resource, namespace)
        except ApiError as error:
            if error.not_permitted:
                scan.unread.append(f"{resource}: you may not list them")
            elif resource is POLICIES or not error.not_found:  # an older Holdfast has no Gates or templates
                raise
            return []

    found = [*listed(POLICIES), *listed(TEMPLATES), *listed(WAIVERS)]
    for gate in listed(GATES, scan.namespace):
        ready = find_condition(gate, "Ready")
        if dig(ready, "reason") in _REFUSED:
            scan.unread.append(f"Gate {PolicyRef.of(gate)}: {dig(ready, 'message')}")
        elif dig(ready, "reason") == names.TEAMS_DISABLED:
            if names.TEAMS_ARE_OFF not in scan.notes:
                scan.notes.append(names.TEAMS_ARE_OFF)
        else:
            found.append(gate)
    return found
