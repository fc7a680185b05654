"""Rules and scripts may judge a Secret's data. Nothing that is shown or stored may contain it."""

import base64
from collections.abc import Iterable
from typing import Any

from webhook.checks.context import Variables
from webhook.meta.objects import Json, dig

# Clients keep a copy of the whole manifest in these.
_MANIFEST_COPIES = ("kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original")
_OBJECT_VARIABLES = ("resource", "target", "oldTarget")


def is_secret(obj: Any) -> bool:
    return isinstance(obj, dict) and obj.get("kind") == "Secret" and obj.get("apiVersion") == "v1"


def without_manifest_copies(obj: Json) -> Json:
    annotations = dig(obj, "metadata", "annotations")
    if not annotations:
        return obj
    kept = {key: value for key, value in annotations.items() if key not in _MANIFEST_COPIES}
    return obj | {"metadata": obj["metadata"] | {"annotations": kept}}


def redact(variables: Variables) -> Variables:
    """The variables as templates see them, since what a template fills in leaves the process."""
    secrets = {name: variables[name] for name in _OBJECT_VARIABLES if is_secret(variables.get(name))}
    if not secrets:
        return variables
    return {**variables, **{name: _without_data(secret) for name, secret in secrets.items()}}


def scrub(message: str, objects: Iterable[Any]) -> str:
    """A script's message, or a fixed text if the script could read a Secret and may be quoting it.

    The whole message goes, because a script can cut a value short, and error messages are cut short for it.
    """
    for secret in filter(is_secret, objects):
        for value in _values(secret):
            length = min(len(value), 6)
            if not set(_windows(message, length)).isdisjoint(_windows(value, length)):
                return "the script's message is withheld, because it repeats a Secret's data"
    return message


def _windows(text: str, length: int) -> Iterable[str]:
    return (text[at : at + length] for at in range(len(text) - length + 1))


def _without_data(secret: Json) -> Json:
    return {key: value for key, value in without_manifest_copies(secret).items() if key not in ("data", "stringData")}


def _values(secret: Json) -> list[str]:
    values = [str(value) for value in dig(secret, "stringData", default={}).values()]
    for encoded in map(str, dig(secret, "data", default={}).values()):
        try:
            values += [encoded, base64.b64decode(encoded).decode(errors="replace").strip()]
        except ValueError:
            values.append(encoded)
    return [value for value in values if value]
