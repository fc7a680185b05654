"""Proves that the API server calls the webhook and gets an answer, with a dry run that only a canary matches."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus

import urllib3

from webhook.admission import routes
from webhook.api import names
from webhook.api.base import Metadata
from webhook.api.result import GateResultSpec
from webhook.api.run import GateRun, GateRunSpec, Phase, Target
from webhook.controller.credentials.tokens import without_tokens
from webhook.controller.policies.configuration import WEBHOOK_CANARY
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import RESULTS, RUNS
from webhook.kube.tls import client_context
from webhook.meta.clock import system_clock
from webhook.meta.objects import Json

log = logging.getLogger(__name__)

# The API server takes some milliseconds to start using a configuration.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.25)
_LOOK_EVERY, _LOOK_AGAIN_AFTER, _PROVE_EVERY = 2.0, 0.5, 600.0
_FAILURES_TO_BELIEVE = 2
_TARGET = Target(kind="Canary", name="canary")


class NotCalledError(Exception):
    """The API server does not use the configuration yet."""


class NoAnswerError(Exception):
    """The API server called, and got no answer from Holdfast."""


def prove(client: Client, label: str, namespace: str = "") -> None:
    """`namespace` is a Gate's. Raises NotCalledError, NoAnswerError, or ApiError if the API server is the trouble."""
    resource, canary = (RESULTS, _result(label, namespace)) if namespace else (RUNS, _run(label))
    for pause in _PAUSES:
        try:
            client.create(resource, canary, dry_run=True)
        except ApiError as error:
            if routes.CANARY_ANSWER in str(error):
                return
            if error.webhook_failed:
                raise NoAnswerError(without_tokens(str(error)).removeprefix("Internal error occurred: ")) from None
            raise
        time.sleep(pause)
    raise NotCalledError("the API server has not started to use the webhook configuration")


def _run(label: str) -> Json:
    spec = GateRunSpec(
        policy="",
        policy_uid="",
        phase=Phase.PRE_DEPLOY,
        target=_TARGET,
        revision="",
        key="",
        attempt=0,
        asked_at=system_clock(),
    )
    return GateRun(metadata=Metadata(name="canary", labels={names.CANARY_LABEL: label}), spec=spec).to_json()


def _result(label: str, namespace: str) -> Json:
    spec = GateResultSpec(run_uid="", policy="", phase=Phase.PRE_DEPLOY, target=_TARGET, attempt=0)
    metadata = {"name": "canary", "namespace": namespace, "labels": {names.CANARY_LABEL: label}}
    return {"apiVersion": RESULTS.api_version, "kind": RESULTS.kind, "metadata": metadata, "spec": spec.to_json()}


class Availability:
    """Whether any replica serves. At rest it is probed directly, because each dry run is a write in the audit log."""

    def __init__(
        self, client: Client, url: str, changed: Callable[[], None], token_exposed: Callable[[], None]
    ) -> None:
        self._client = client
        self._url = url
        self._changed = changed
        self._token_exposed = token_exposed
        self._proved_at = -_PROVE_EVERY
        self._failures = 0
        self.known = False
        self.problem: str | None = None

    def doubt(self) -> None:
        """Makes the next look go through the API server."""
        self._proved_at = -_PROVE_EVERY

    def check(self, ca_bundle: bytes) -> float:
        """Returns the seconds until the next look."""
        recent = time.monotonic() - self._proved_at < _PROVE_EVERY
        if recent and direct_status(self._url + routes.READY, ca_bundle) == HTTPStatus.OK:
            return _LOOK_EVERY
        self.doubt()
        try:
            prove(self._client, WEBHOOK_CANARY)
        except NotCalledError:
            return _LOOK_AGAIN_AFTER
        except NoAnswerError as error:
            self._failures += 1
            if self._failures >= _FAILURES_TO_BELIEVE and self.problem is None:
                self._set_problem(str(error))
            return _LOOK_AGAIN_AFTER if self._failures < 20 else _LOOK_EVERY
        if self._failures:
            self._token_exposed()
        self._failures, self._proved_at = 0, time.monotonic()
        if self.problem or not self.known:
            self._set_problem(None)
        return _LOOK_EVERY

    def _set_problem(self, problem: str | None) -> None:
        self.known, self.problem = True, problem
        if problem:
            log.warning("the API server cannot reach the webhook: %s", problem)
        else:
            log.info("the API server reaches the webhook")
        self._changed()


def direct_status(url: str, ca_bundle: bytes) -> int | None:
    """Of a GET, or None without an answer. It has a new connection, so that the Service is asked, not one Pod."""
    try:
        with urllib3.PoolManager(ssl_context=client_context(ca_bundle), timeout=2, retries=False) as pool:
            return pool.request("GET", url, headers={"Connection": "close"}).status
    except (urllib3.exceptions.HTTPError, OSError, ValueError):
        return None
