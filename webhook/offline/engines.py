"""What `check` and `scan` judge with: the webhook's engines, reaching out from the user's machine."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from webhook.checks.context import Environment
from webhook.checks.own_objects import WithoutOwnObjects
from webhook.endpoints import HttpClient
from webhook.kube.selection import Reader
from webhook.languages.health import HealthRules, Library
from webhook.languages.lua import LuaPool
from webhook.offline.metrics import GivenMetrics, Series
from webhook.prometheus import PrometheusClient

ReadSecret = Callable[[str, str, float], Mapping[str, bytes]]


@contextmanager
def engines(
    reader: Reader, read_secret: ReadSecret, metrics: Mapping[str, Series], library: Library
) -> Iterator[Environment]:
    with LuaPool(1) as lua:
        given = GivenMetrics(metrics, PrometheusClient(read_secret))
        yield Environment(
            WithoutOwnObjects(reader), given, lua, HealthRules(library, lua), endpoints=HttpClient(read_secret)
        )
