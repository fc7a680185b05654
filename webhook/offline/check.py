"""Sets up `holdfast check`: what stands in for the cluster, and which policies apply."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from webhook.kube.errors import KindNotServed
from webhook.kube.selection import Reader
from webhook.languages.health import Library
from webhook.meta.objects import Json, describe, kind_of, namespace_of, own_namespace
from webhook.offline.cluster import OfflineCluster
from webhook.offline.engines import ReadSecret, engines
from webhook.offline.files import InputError, objects_in, read_all, read_objects
from webhook.offline.metrics import Series
from webhook.offline.policies import PolicySet, given_policies, in_namespace, valid_policies_and_waivers
from webhook.offline.preview import Preview, Previewer, WithNewNamespaces, denying_dry_runs


@dataclass(frozen=True, slots=True)
class CheckOptions:
    manifests: Sequence[Path]
    policies: Sequence[Path]
    state: Sequence[Path]
    libraries: Sequence[Path]
    metrics: Mapping[str, Series]
    delete: bool
    namespace: str | None
    user_info: Json
    now: datetime
    system_namespace: str
    kubeconfig: str | None
    context: str | None


@dataclass(frozen=True, slots=True)
class _Source:
    reader: Reader
    read_secret: ReadSecret
    is_namespaced: Callable[[Json], bool | None]
    namespace: str
    policies_and_waivers: list[Json]


def check(options: CheckOptions) -> list[Preview]:
    if sum(str(path) == "-" for path in (*options.manifests, *options.policies, *options.state)) > 1:
        raise InputError("standard input can be read only once")
    manifests = read_objects(options.manifests)
    given = given_policies(options.policies, options.namespace)
    library = Library.load(options.libraries)
    source = _from_files(options, manifests) if options.state else _live(options, manifests)
    policy_set = PolicySet.of(map(denying_dry_runs, (*source.policies_and_waivers, *given)), options.system_namespace)
    if not policy_set.policies:
        raise InputError(f"the {'state' if options.state else 'cluster'} has no GatePolicy; give one with --policies")
    if options.policies or options.state:
        policy_set.refuse_problems()
    policy_set.refuse_unknown_metrics(options.metrics)

    def is_namespaced(obj: Json) -> bool | None:
        known = source.is_namespaced(obj)
        if known is not False and options.namespace and namespace_of(obj) not in ("", options.namespace):
            raise InputError(f"{describe(obj)} is not in the namespace that --namespace gives")
        return True if known is None and options.namespace else known

    reader = WithNewNamespaces(source.reader, manifests)
    with engines(reader, source.read_secret, options.metrics, library) as environment:
        previewer = Previewer(
            policy_set=policy_set,
            environment=environment,
            stored=source.reader,
            is_namespaced=is_namespaced,
            namespace=source.namespace,
            user_info=options.user_info,
            now=options.now,
        )
        return [previewer.preview(manifest, delete=options.delete) for manifest in manifests]


def _from_files(options: CheckOptions, manifests: list[Json]) -> _Source:
    found, namespace = objects_in(read_all(options.state)), options.namespace or "default"
    state = OfflineCluster(namespace=namespace)
    state.learn_kinds(manifests)
    state.add(document.value for document in found)
    return _Source(
        reader=state,
        read_secret=state.secret,
        is_namespaced=state.is_namespaced,
        namespace=namespace,
        policies_and_waivers=valid_policies_and_waivers(in_namespace(found, namespace)),
    )


def _live(options: CheckOptions, manifests: list[Json]) -> _Source:
    # Here, because the client library takes longer to import than an offline check takes to run.
    from webhook.kube.config import connect
    from webhook.kube.reader import LiveReader
    from webhook.offline.stored import everything_in_force, templates_and_waivers

    reader = LiveReader(connect(options.kubeconfig, options.context), as_holdfast=False)
    not_yet_served = OfflineCluster(manifests)

    def is_namespaced(obj: Json) -> bool | None:
        try:
            return reader.local.discovery.find(*kind_of(obj)).namespaced
        except KindNotServed:
            return not_yet_served.is_namespaced(obj)

    client = reader.local.client
    namespace = options.namespace or client.namespace
    namespaces = {own_namespace(obj) or namespace for obj in manifests}
    stored = templates_and_waivers(client) if options.policies else everything_in_force(client, namespaces)
    return _Source(
        reader=reader,
        read_secret=reader.secret,
        is_namespaced=is_namespaced,
        namespace=namespace,
        policies_and_waivers=stored,
    )
