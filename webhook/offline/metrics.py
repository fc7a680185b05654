"""Metric values that are given instead of queried."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from webhook.api.check import MetricSource
from webhook.checks.context import Metrics
from webhook.kube.errors import Unreachable
from webhook.offline.files import InputError

Series = list[float] | None
"""The value of each series, or None if Prometheus cannot be reached."""

WORDS: dict[str, Series] = {
    "NaN": [math.nan],
    "+Inf": [math.inf],
    "-Inf": [-math.inf],
    "NoData": [],
    "Unreachable": None,
}


class GivenMetrics:
    def __init__(self, values: Mapping[str, Series], otherwise: Metrics | None = None) -> None:
        self._values = values
        self._otherwise = otherwise

    def query(self, source: MetricSource, name: str, promql: str, timeout: float) -> list[float]:
        if name not in self._values:
            if self._otherwise is None:
                # Not a ReadError: a test that expects a denial would pass for the wrong reason.
                raise InputError(f"a check queries the metric {name}, for which there is no value")
            return self._otherwise.query(source, name, promql, timeout)
        if (series := self._values[name]) is None:
            raise Unreachable("Prometheus cannot be reached")
        return series


def parse_series(value: object) -> Series:
    if isinstance(value, str) and value in WORDS:
        return WORDS[value]
    numbers: list[Any] = value if isinstance(value, list) else [value]
    if not all(type(number) in (int, float) for number in numbers):
        raise ValueError(f"must be a number, a list of numbers, or one of {', '.join(WORDS)}")
    return [float(number) for number in numbers]


def parse_flags(flags: Iterable[str]) -> dict[str, Series]:
    """Lists are not taken here, because many people write one and a half as `1,5`."""
    values = {}
    for flag in flags:
        name, _, text = flag.partition("=")
        try:
            values[name] = WORDS[text] if text in WORDS else [float(text)]
        except ValueError:
            raise InputError(f"--metric {flag}: write NAME=VALUE, with a number or one of {', '.join(WORDS)}") from None
    return values
