"""Keeps webhook configurations as they should be, without fighting a platform that edits them too."""

import base64
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping

import orjson

from webhook.api import names
from webhook.controller.policies.configuration import GATE_KEY_PREFIX
from webhook.controller.policies.webhooks import AKS_OPT_OUT
from webhook.kube.bucket import Bucket
from webhook.kube.client import Client
from webhook.kube.informer import Informer, whole
from webhook.kube.resources import WEBHOOK_CONFIGURATIONS
from webhook.meta.digest import digest
from webhook.meta.objects import Json, dig, labels_of, name_of, uid_of

log = logging.getLogger(__name__)

_OWN_TERMS = f"{names.GROUP}/namespace-terms"
_DIGEST = f"{names.GROUP}/digest"
_CONFIRMED = f"{names.GROUP}/confirmed"
_REWRITTEN = f"{names.GROUP}/rewritten"


class ContestedError(Exception):
    """The configuration cannot be kept as it should be."""


class WebhookConfigurations:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._repairs: dict[object, Bucket] = defaultdict(lambda: Bucket(burst=5, interval=10))
        self.informer = Informer(client, WEBHOOK_CONFIGURATIONS, whole)

    def published_bundles(self) -> set[bytes]:
        return {base64.b64decode(config.get("caBundle", "")) for config in self._client_configs()}

    def all_trust(self, bundle: bytes) -> bool:
        return self.published_bundles() <= {bundle}

    def all_carry(self, token: str) -> bool:
        paths = (config.get("url") or dig(config, "service", "path", default="") for config in self._client_configs())
        return all(token in path for path in paths)

    def confirm(self, token: str) -> bool:
        """Writes each configuration once more for this token. Whether all had been already. Raises ApiError."""
        written = [self._write_again(each, _CONFIRMED, digest(token)[:12]) for each in self._own()]
        return not any(written)

    def rewrite(self, name: str) -> None:
        """For a configuration that an API server may not be using. Once for each form of it. Raises ApiError."""
        if live := self.informer.get(name):
            self._write_again(live, _REWRITTEN, _annotations(live).get(_DIGEST, "")[:12])

    def ensure(self, wanted: Json, *, on_behalf_of: object = None) -> bool:
        """Whether the gate was missing or tampered with, and so needs proving again. Raises ContestedError.

        Repairs are counted for the configuration, or for the one of its policies that `on_behalf_of` names.
        """
        name = name_of(wanted)
        live = self.informer.get(name)
        merged = _merge(wanted, live)
        altered = _altered_fields(merged, live) if live else ""
        if live and not altered and _same_metadata(merged, live):
            return False
        drifted = live is None or _annotations(live).get(_DIGEST) == _annotations(merged)[_DIGEST]
        repairs = self._repairs[on_behalf_of or name]
        if drifted and repairs.delay():
            problem = f"something else keeps changing or deleting ValidatingWebhookConfiguration {name}"
            raise ContestedError(f"{problem}: its {altered} are not as written" if altered else problem)
        write = self._client.create if live is None else self._client.replace
        stored = write(WEBHOOK_CONFIGURATIONS, merged)
        self.informer.remember(stored)
        if drifted:
            repairs.take()  # only now, because a write that is refused is no repair
        # An API server drops a field that it does not know, such as matchConditions, and reports success.
        if altered := _altered_fields(_merge(wanted, stored), stored):
            raise ContestedError(
                f"the API server dropped or changed {altered} in ValidatingWebhookConfiguration {name}"
            )
        if drifted:
            log.info("%s ValidatingWebhookConfiguration %s", "repaired" if live else "created", name)
        return drifted

    def narrowing(self, wanted: Json, home: str = "") -> str:
        """Says which namespaces somebody else has exempted from the gate. Empty if none. `home` is a Gate's."""
        foreign = _foreign_terms(wanted, self.informer.get(name_of(wanted)))
        terms = (term for added in foreign.values() for term in added if not (home and _names_only_others(term, home)))
        exempt = sorted(set(map(_exempted_label, terms)))
        if not exempt:
            return ""
        return (
            f"namespaces labelled {' or '.join(exempt)} are not gated: "
            f"something else added that to the namespaceSelector in ValidatingWebhookConfiguration {name_of(wanted)}"
        )

    def forget_repairs(self, key: object) -> None:
        self._repairs.pop(key, None)

    def remove(self, name: str) -> None:
        self.forget_repairs(name)
        if live := self.informer.get(name):
            self._client.delete(WEBHOOK_CONFIGURATIONS, "", name, {"uid": uid_of(live)})

    def remove_if_unchanged(self, configuration: Json) -> None:
        """The watch may be behind, and not show a Gate that has joined it. Raises ApiError."""
        unchanged = {"resourceVersion": configuration["metadata"]["resourceVersion"]}
        self._client.delete(WEBHOOK_CONFIGURATIONS, "", name_of(configuration), unchanged)

    def _write_again(self, configuration: Json, annotation: str, mark: str) -> bool:
        """Unless it has that mark. Whether it was written.

        An API server that is loading the configurations when one changes can keep its old form until it changes again.
        https://github.com/kubernetes/apiserver/blob/release-1.34/pkg/admission/configuration/validating_webhook_manager.go
        """
        if _annotations(configuration).get(annotation) == mark:
            return False
        metadata = configuration["metadata"] | {"annotations": _annotations(configuration) | {annotation: mark}}
        self.informer.remember(self._client.replace(WEBHOOK_CONFIGURATIONS, configuration | {"metadata": metadata}))
        return True

    def _own(self) -> list[Json]:
        return [each for each in self.informer.values() if labels_of(each).get(names.MANAGED_BY_LABEL) == names.MANAGER]

    def _client_configs(self) -> Iterator[Json]:
        return (webhook["clientConfig"] for each in self._own() for webhook in _webhooks(each).values())


def _merge(wanted: Json, live: Json | None) -> Json:
    """What to write: `wanted`, with the labels, annotations and namespace exemptions that others have added."""
    foreign, live_webhooks = _foreign_terms(wanted, live), _webhooks(live)
    webhooks = []
    for name, webhook in _webhooks(wanted).items():
        terms, found = [*_terms(webhook), *foreign.get(name, ())], _terms(live_webhooks.get(name))
        if sorted(map(orjson.dumps, terms)) == sorted(map(orjson.dumps, found)):
            terms = found  # in whatever order the platform likes
        webhooks.append(webhook | {"namespaceSelector": {"matchExpressions": terms} if terms else {}})
    annotations = {_OWN_TERMS: " ".join(sorted(_fingerprints(wanted))), _DIGEST: digest(wanted)}
    metadata = dig(live, "metadata", default={}) | wanted["metadata"]
    metadata["labels"] = _without_gates(labels_of(live or {})) | labels_of(wanted)
    metadata["annotations"] = _without_gates(_annotations(live)) | _annotations(wanted) | annotations
    return {"metadata": metadata, "webhooks": webhooks}


def _without_gates(keys: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in keys.items() if not key.startswith(GATE_KEY_PREFIX)}


def _foreign_terms(wanted: Json, live: Json | None) -> dict[str, list[Json]]:
    """By webhook. Platforms add terms that spare their own namespaces, and removing those starts an endless fight."""
    if AKS_OPT_OUT not in _annotations(live):
        return {}  # what AKS added before the opt-out goes in the same write that sets it
    own = _fingerprints(wanted) | set(_annotations(live).get(_OWN_TERMS, "").split())
    return {
        name: [
            term
            for term in _terms(webhook)
            if _fingerprint(term) not in own and term["operator"] in ("NotIn", "DoesNotExist")
        ]
        for name, webhook in _webhooks(live).items()
    }


def _altered_fields(wanted: Json, live: Json) -> str:
    """Only the fields that Holdfast sets count, so that a new field with a default is no drift."""
    found = _webhooks(live)
    if found.keys() != _webhooks(wanted).keys():
        return "webhooks"
    fields = {
        field
        for name, webhook in _webhooks(wanted).items()
        for field in (*webhook, "matchConditions")
        if webhook.get(field) != found[name].get(field)
    }
    return ", ".join(sorted(fields))


def _same_metadata(wanted: Json, live: Json) -> bool:
    fields = ("ownerReferences", "labels", "annotations")
    return all(dig(wanted, "metadata", field) == dig(live, "metadata", field) for field in fields)


def _names_only_others(term: Json, namespace: str) -> bool:
    by_name = (term["key"], term["operator"]) == (names.NAMESPACE_NAME_LABEL, "NotIn")
    return by_name and namespace not in term["values"]


def _exempted_label(term: Json) -> str:
    return f"{term['key']}={'|'.join(term['values'])}" if term.get("values") else str(term["key"])


def _webhooks(configuration: Json | None) -> dict[str, Json]:
    return {webhook["name"]: webhook for webhook in dig(configuration, "webhooks", default=())}


def _annotations(configuration: Json | None) -> dict[str, str]:
    return dict(dig(configuration, "metadata", "annotations", default={}))


def _terms(webhook: Json | None) -> list[Json]:
    return list(dig(webhook, "namespaceSelector", "matchExpressions", default=()))


def _fingerprints(configuration: Json) -> set[str]:
    return {_fingerprint(term) for webhook in configuration["webhooks"] for term in _terms(webhook)}


def _fingerprint(term: Json) -> str:
    return digest(term)[:12]
