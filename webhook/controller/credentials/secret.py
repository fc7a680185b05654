"""A Secret in Holdfast's namespace that the controller keeps."""

from webhook.api import names
from webhook.kube import secrets
from webhook.kube.client import Client
from webhook.kube.informer import Informer, named, whole
from webhook.kube.resources import SECRETS
from webhook.meta.objects import Json, dig, qualified


class OwnSecret:
    def __init__(self, client: Client, namespace: str, name: str, secret_type: str = "Opaque") -> None:
        self.name = name
        self._client = client
        self._namespace = namespace
        self._type = secret_type
        self.informer = Informer(client, SECRETS, whole, namespace, named(name))

    @property
    def _stored(self) -> Json | None:
        return self.informer.get(qualified(self._namespace, self.name))

    @property
    def data(self) -> dict[str, bytes]:
        return secrets.decode(self._stored)

    @property
    def rotation_requested(self) -> bool:
        return dig(self._stored, "metadata", "annotations", names.ROTATE_ANNOTATION) is not None

    def save(self, data: dict[str, bytes], *, rotated: bool = True) -> None:
        stored = self._stored
        if stored is None:
            metadata = {
                "namespace": self._namespace,
                "name": self.name,
                "labels": {names.MANAGED_BY_LABEL: names.MANAGER},
            }
            saved = self._client.create(
                SECRETS, {"metadata": metadata, "type": self._type, "data": secrets.encode(data)}
            )
        else:
            changes = {
                "metadata": {
                    "resourceVersion": stored["metadata"]["resourceVersion"],
                    "annotations": {names.ROTATE_ANNOTATION: None} if rotated else {},
                },
                "data": dict.fromkeys(stored.get("data") or ()) | secrets.encode(data),
            }
            saved = self._client.patch(SECRETS, self._namespace, self.name, changes)
        self.informer.remember(saved)
