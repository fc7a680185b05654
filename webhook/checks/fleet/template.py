"""From a check's `clusters` and `clusterSelector` to the clusters that they mean for one target."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from webhook.api.check import Check
from webhook.api.clusters import Cluster, ClusterAccess, ClusterSelector
from webhook.checks.context import Variables
from webhook.checks.creating import NamespaceTemplate, NameTemplate
from webhook.checks.location import Location
from webhook.checks.redaction import redact
from webhook.checks.shape import refuse_repeats
from webhook.kube.clusters import INVENTORIES, RemoteCluster, is_meant_for_a_cluster
from webhook.kube.selection import IN_CLUSTER, Selection
from webhook.languages.cel import Expression, FieldPath, Template, has_template, prune
from webhook.languages.errors import EvaluationError
from webhook.meta.labels import Requirement, format_selector
from webhook.meta.objects import Json

CLUSTER = "cluster"
"""The name of the variable in which expressions find the current cluster."""
MAX_CLUSTERS = 500

Select = Callable[[Selection], Sequence[Json]]


def in_cluster(variables: Variables, name: str) -> Variables:
    return {**variables, CLUSTER: {"name": name}}


def reads_cluster(reads: Collection[FieldPath]) -> bool:
    return any(path[0] == CLUSTER for path in reads)


class Fleet:
    def __init__(self, check: Check, when: Expression | None, location: Location) -> None:
        """`when` is the check's, if that has to be evaluated for each cluster."""
        location = replace(location, scope=location.scope.excluding(CLUSTER))
        self._when = when
        self._listed = [_Listed(each, location.at("clusters", index)) for index, each in enumerate(check.clusters)]
        refuse_repeats([cluster.name for cluster in check.clusters], location.at("clusters"))
        if any(cluster.name == IN_CLUSTER for cluster in check.clusters):
            location.at("clusters").report(f"the name {IN_CLUSTER} is kept for this cluster")
        self._selector = check.cluster_selector and _Selector(check.cluster_selector, location.at("clusterSelector"))
        self.choice_reads = location.at("clusters").reads() | location.at("clusterSelector").reads()
        """What the choice of clusters depends on."""
        self.reads = self.choice_reads.union(when.reads if when else ())

    def choose(self, variables: Variables, select: Select) -> list[RemoteCluster]:
        """Raises EvaluationError or ReadError."""
        variables = redact(variables)
        listed = [each.fill(variables) for each in self._listed]
        chosen: dict[str, RemoteCluster] = {}
        for cluster in (*listed, *(self._selector.choose(variables, select) if self._selector else ())):
            first = chosen.setdefault(cluster.name, cluster).access
            if (first.namespace, first.secret) != (cluster.access.namespace, cluster.access.secret):
                raise EvaluationError(f"two clusters with different Secrets are named {cluster.name}")
        if len(chosen) > MAX_CLUSTERS:
            raise EvaluationError(f"more than {MAX_CLUSTERS} clusters are selected; narrow clusterSelector")
        return list(chosen.values())

    def always_listed(self) -> list[RemoteCluster]:
        """Those of `clusters` that no target has a say in. Raises EvaluationError."""
        return [each.fill({"target": {}}) for each in self._listed if not each.reads]

    def always_selected(self, select: Select) -> list[RemoteCluster] | None:
        """None unless there is a selector that no target has a say in. Raises EvaluationError or ReadError."""
        return self._selector.choose({"target": {}}, select) if self._selector and not self._selector.reads else None

    def inventory(self, variables: Variables) -> Selection | None:
        """What the selector reads. Raises EvaluationError."""
        return self._selector.fill(redact(variables)) if self._selector else None

    def why_empty(self, variables: Variables) -> str:
        selection = self.inventory(variables)
        assert selection, "a list is never empty"
        named = selection.name and f" named {selection.name}"
        labelled = f" with labels {format_selector(selection.labels)}" if selection.labels else ""
        return f"no cluster is selected: found no {selection.kind}{named} in namespace {selection.namespace}{labelled}"

    def skips(self, variables: Variables) -> bool:
        """`variables` are one cluster's. Raises EvaluationError."""
        try:
            return self._when is not None and not self._when.holds(variables)
        except EvaluationError as error:
            raise error.within("when") from None

    def filled(self, variables: Variables, reads: Collection[FieldPath], fill: Callable[[Variables], Json]) -> Json:
        """A check's part of a run's key. `fill` gives the rest of that from templates that have these `reads`.

        The key does not depend on which clusters exist. So for what differs by cluster, it has the inputs instead.
        """
        by_cluster = reads_cluster(reads) and CLUSTER not in variables
        filled = {} if by_cluster else fill(variables)
        if inputs := {*(reads if by_cluster else ()), *(self._when.reads if self._when else ())}:
            filled |= {"inputs": prune(dict(redact(variables)), inputs)}
        if self.choice_reads:
            listed = [each.fill(redact(variables)) for each in self._listed]
            inventory = self.inventory(variables)
            filled |= {
                "clusters": [[cluster.name, cluster.access.to_json()] for cluster in listed],
                "inventory": inventory and [inventory.namespace, inventory.name, format_selector(inventory.labels)],
            }
        return filled


class _Listed:
    def __init__(self, cluster: Cluster, location: Location) -> None:
        ref, at = cluster.secret_ref, location.at("secretRef")
        self._name = location.at("name").compile(Template, cluster.name, location.scope)
        self._namespace = NamespaceTemplate(ref.namespace, "secretRef.namespace", at.at("namespace"))
        self._secret = NameTemplate(ref.name, at.at("name"))
        self._key = at.at("key").compile(Template, ref.key or "", location.scope)
        self.reads = location.reads()

    def fill(self, variables: Variables) -> RemoteCluster:
        assert self._name and self._key, "a policy with problems is never run"  # noqa: PT018
        name = self._name.fill(variables, allow_empty=False)
        if name == IN_CLUSTER or len(name) > 253 or not name.isprintable():
            raise EvaluationError(f"{name[:80]!r} cannot be a cluster's name")
        access = ClusterAccess(
            namespace=self._namespace.fill(variables),
            secret=self._secret.fill(variables),
            key=self._key.fill(variables),
        )
        return RemoteCluster(name, access)


class _Selector:
    def __init__(self, selector: ClusterSelector, location: Location) -> None:
        self._source = selector.source
        self._namespace = NamespaceTemplate(selector.namespace, "clusterSelector.namespace", location.at("namespace"))
        self._name = NameTemplate(selector.name, location.at("name"))
        terms = [
            *((location.at("matchLabels", key), key, "In", [value]) for key, value in selector.match_labels.items()),
            *(
                (location.at("matchExpressions", index), term.key, term.operator, term.values)
                for index, term in enumerate(selector.match_expressions)
            ),
        ]
        self._terms: list[tuple[Requirement, list[Template]]] = []
        for at, key, operator, values in terms:
            literals = tuple("value" if has_template(value) else value for value in values)
            templates = [at.compile(Template, value, location.scope) for value in values]
            if requirement := at.compile(Requirement, key, operator, literals):
                self._terms.append((requirement, list(filter(None, templates))))
        self.reads = location.reads()

    def fill(self, variables: Variables) -> Selection:
        try:
            labels = tuple(
                replace(term, values=tuple(value.fill(variables, allow_empty=False) for value in values))
                for term, values in self._terms
            )
        except ValueError as error:
            raise EvaluationError(str(error)) from None
        namespace, name = self._namespace.fill(variables), self._name.fill(variables)
        return Selection(*INVENTORIES[self._source], namespace=namespace, name=name, labels=labels)

    def choose(self, variables: Variables, select: Select) -> list[RemoteCluster]:
        selection = self.fill(variables)
        # A Secret that was asked for counts even if it is unusable, or a mistake in it would take its cluster out.
        takes_all = self._source != "Secret" or selection.name or selection.labels
        found = (obj for obj in select(selection) if takes_all or is_meant_for_a_cluster(obj))
        return [RemoteCluster.of(obj, self._source) for obj in found]
