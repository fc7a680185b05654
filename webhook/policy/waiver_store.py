"""The cluster's waivers. A watch keeps them, and a live read settles any doubt."""

import logging
from collections.abc import Callable

from webhook.api.waiver import GateWaiver
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.informer import Informer
from webhook.kube.resources import WAIVERS
from webhook.meta.objects import Json

log = logging.getLogger(__name__)


class WaiverStore:
    def __init__(self, client: Client, changed: Callable[[], None]) -> None:
        self._client = client
        self.informer = Informer(client, WAIVERS, _parse)
        self.informer.listen(lambda *_: changed())

    @property
    def watched(self) -> bool:
        return self.informer.healthy

    def cached(self) -> list[GateWaiver]:
        return self.informer.values()

    def live_if_different(self, used: list[GateWaiver], timeout: float) -> list[GateWaiver] | None:
        """None if `used` is still right. So a waiver works as soon as it is made, and stops as soon as it goes."""
        try:
            objects = self._client.list(WAIVERS, timeout=timeout)
        except ApiError as error:
            log.warning("cannot list waivers: %s", error)
            return None if self.watched or not used else []
        versions = {obj["metadata"]["resourceVersion"] for obj in objects}
        if versions == {waiver.metadata.resource_version for waiver in used}:
            return None
        return [waiver for obj in objects if (waiver := _parse_if_valid(obj))]


def _parse(obj: Json, _: object = None) -> GateWaiver:
    return GateWaiver.model_validate(obj)


def _parse_if_valid(obj: Json) -> GateWaiver | None:
    try:
        return _parse(obj)
    except ValueError:
        return None
