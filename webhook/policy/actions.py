"""What a failure does in each namespace: a policy's `action`, and its `overrides`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webhook.api import names
from webhook.api.policy import Action, Override
from webhook.checks.location import Location
from webhook.meta.labels import Selector, selects
from webhook.policy.scope import NamespaceLabels, compile_selector

_MILDEST_FIRST: tuple[Action, ...] = ("Audit", "Warn", "Deny")


@dataclass(frozen=True, slots=True)
class _Override:
    namespaces: frozenset[str]
    selector: Selector
    action: Action


class Actions:
    def __init__(self, default: Action, overrides: Sequence[Override], location: Location) -> None:
        self.default = default
        self._overrides = [_compile(each, location.at(index)) for index, each in enumerate(overrides)]
        used = {self.default, *(override.action for override in self._overrides)}
        self.vary = len(used) > 1
        self.strictest_anywhere: Action = max(used, key=_MILDEST_FIRST.index)

    def in_namespace(self, name: str, labels: NamespaceLabels) -> Action:
        """`name` is empty for a cluster-scoped object. The labels are asked for only if they decide."""
        return max(self._possible(name, labels), key=_MILDEST_FIRST.index)

    def strictest_in(self, namespace: str) -> Action:
        """For when the namespace's labels are not known."""
        return self.in_namespace(namespace, lambda _: None)

    def _possible(self, name: str, labels: NamespaceLabels) -> Iterator[Action]:
        for override in self._overrides if name else ():
            if override.namespaces and name not in override.namespaces:
                continue
            found = labels(name) if override.selector else {}
            if found is None:
                yield override.action
            elif selects(override.selector, {**found, names.NAMESPACE_NAME_LABEL: name}):
                yield override.action
                return
        yield self.default


def _compile(override: Override, location: Location) -> _Override:
    selector = compile_selector(override.namespace_selector, location.at("namespaceSelector"))
    if not override.namespaces and override.namespace_selector is None:
        location.report("needs namespaces or a namespaceSelector; for every namespace, set spec.action")
    return _Override(frozenset(override.namespaces), selector, override.action)
