"""A policy's `match`, compiled. The webhook configuration is generated from the same facts."""

from collections.abc import Callable, Mapping

from webhook.api import names
from webhook.api.policy import GateMatch, LabelSelector, PolicyMatch
from webhook.checks.location import Location
from webhook.checks.objects.selection import check_api_names
from webhook.meta.labels import Requirement, Selector, equal, selects
from webhook.meta.objects import CRD, NAMESPACE, GroupKind, Json, kind_of, labels_of, name_of, namespace_of
from webhook.policy.confinement import why_not_for_a_gate
from webhook.policy.identities import OWN_CLUSTER_OBJECTS, own_namespaces

NamespaceLabels = Callable[[str], Mapping[str, str] | None]
"""A namespace's labels, or None if the API server has already matched them."""

_KUBE_SYSTEM = "kube-system"


class Scope:
    def __init__(self, match: GateMatch, system_namespace: str, location: Location, home: str = "") -> None:
        self.home = home
        """A Gate's namespace, outside which it matches nothing. Empty for a GatePolicy."""
        self.resources = []
        for index, resource in enumerate(match.resources):
            at = location.at("resources", index)
            check_api_names(at, group=resource.group, version=resource.version or "", kind=resource.kind)
            kind = resource.group, resource.kind
            if reason := _why_ungateable(kind) or (home and why_not_for_a_gate(kind)):
                at.report(reason)
            else:
                self.resources.append(resource)
        self.kinds = frozenset((resource.group, resource.kind) for resource in self.resources)
        self.names = frozenset(match.names)
        wide = match if isinstance(match, PolicyMatch) and not home else None
        self.namespaces = tuple(wide.namespaces) if wide else (home,)
        self.object_selector = compile_selector(match.object_selector, location.at("objectSelector"))
        self.namespace_selector = compile_selector(
            wide.namespace_selector if wide else None, location.at("namespaceSelector")
        )
        spared = (*own_namespaces(system_namespace), *(() if self._names_kube_system() else (_KUBE_SYSTEM,)))
        self.namespace_names: Selector = (
            Requirement(names.NAMESPACE_NAME_LABEL, "NotIn", spared),
            *([equal(names.NAMESPACE_NAME_LABEL, *self.namespaces)] if self.namespaces else ()),
        )

    def version(self, kind: GroupKind) -> str:
        """The version in which the policy asks to see the kind. Empty for the most preferred one."""
        return next((entry.version or "" for entry in self.resources if (entry.group, entry.kind) == kind), "")

    def _names_kube_system(self) -> bool:
        return (
            _KUBE_SYSTEM in self.namespaces
            or (NAMESPACE in self.kinds and _KUBE_SYSTEM in self.names)
            or any(
                (term.key, term.operator) == (names.NAMESPACE_NAME_LABEL, "In") and _KUBE_SYSTEM in term.values
                for term in self.namespace_selector
            )
        )

    def covers(self, obj: Json, namespace_labels: NamespaceLabels) -> bool:
        kind, name = kind_of(obj), name_of(obj)
        if not self.covers_name(kind, name) or not selects(self.object_selector, labels_of(obj)):
            return False
        if self.home and namespace_of(obj) != self.home:
            return False
        if kind == NAMESPACE:
            return self.covers_namespace(name, lambda _: labels_of(obj))
        # As with any webhook, other cluster-scoped objects are in every namespace's scope.
        return not namespace_of(obj) or self.covers_namespace(namespace_of(obj), namespace_labels)

    def covers_name(self, kind: GroupKind, name: str) -> bool:
        is_own = name in OWN_CLUSTER_OBJECTS.get(kind, ())
        return kind in self.kinds and not is_own and (not self.names or name in self.names)

    def may_gate(self, kind: GroupKind, name: str) -> bool:
        """Whether a request about an object of this kind and name may be gated, for itself or for its contents."""
        if kind == NAMESPACE:
            return self.may_gate_in(name)
        if kind == CRD and not self.home and any(name.partition(".")[2] == group for group, _ in self.kinds):
            return True  # a CRD is named PLURAL.GROUP
        return self.covers_name(kind, name)

    def may_cover(self, obj: Json) -> bool:
        """Whatever labels its namespace has."""
        return self.covers(obj, lambda _: None)

    def may_gate_in(self, namespace: str) -> bool:
        """By the namespace's name alone, for those who may not read its labels."""
        return self.covers_namespace(namespace, lambda _: None)

    def covers_namespace(self, name: str, namespace_labels: NamespaceLabels) -> bool:
        identity = {names.NAMESPACE_NAME_LABEL: name}
        if not selects(self.namespace_names, identity):
            return False
        labels = namespace_labels(name) if self.namespace_selector else None
        return labels is None or selects(self.namespace_selector, {**labels, **identity})


def compile_selector(selector: LabelSelector | None, location: Location) -> Selector:
    if selector is None:
        return ()
    # A selector that cannot be read matches nothing: matching everything would turn one typo into an outage.
    nothing = (Requirement(names.CANARY_LABEL, "Exists"), Requirement(names.CANARY_LABEL, "DoesNotExist"))
    compiled = location.compile(selector.to_selector)
    return nothing if compiled is None else compiled


def _why_ungateable(kind: GroupKind) -> str | None:
    if kind[0] == names.GROUP:
        return "Holdfast never gates its own resources"
    if kind[0] == "admissionregistration.k8s.io":
        return "the API server never sends admission configuration to a webhook"
    if kind in (("", "Event"), ("events.k8s.io", "Event")):
        return "Events cannot be gated, because denials are recorded in them"
    return None
