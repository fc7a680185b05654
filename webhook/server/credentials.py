"""The serving certificate and the path tokens, watched in their Secrets. The last good ones are always kept."""

import base64
import hmac
import logging
import math
import ssl
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from webhook.admission.routes import TOKEN_KEYS
from webhook.api import names
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.informer import Informer, named
from webhook.kube.resources import SECRETS, WEBHOOK_CONFIGURATIONS
from webhook.kube.secrets import decode
from webhook.kube.tls import server_context
from webhook.meta import pem
from webhook.meta.objects import dig

log = logging.getLogger(__name__)

_SecretData = dict[str, bytes]

_LOOK_EVERY = 1
# The validating configuration is the one that is looked at. The controller updates the policies' just after it.
_ADOPT_AFTER = 3


@dataclass(slots=True)
class _Pair:
    context: ssl.SSLContext
    expires_at: float
    authorities: set[bytes]
    usable_from: float = math.inf


class ServingCertificate:
    def __init__(self, client: Client, namespace: str, secret: str, client_ca: Path | None) -> None:
        self._client = client
        self._secret = secret
        self._client_ca = client_ca
        self._pairs: tuple[_Pair, ...] = ()
        self.informer = Informer(client, SECRETS, decode, namespace, named(secret))
        self.informer.listen(self._on_change)

    @property
    def expires_at(self) -> float:
        return pair.expires_at if (pair := self._current()) else 0.0

    def context(self) -> ssl.SSLContext:
        """Called for each new connection. Before there is a certificate, the handshake simply fails."""
        return pair.context if (pair := self._current()) else ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    def _current(self) -> _Pair | None:
        """The newer of at most two, once the API server trusts it or the older is of no more use."""
        if not (pairs := self._pairs):
            return None
        newer, older = pairs[0], pairs[-1]
        return newer if newer.usable_from <= time.monotonic() or older.expires_at <= time.time() else older

    def _on_change(self, old: _SecretData | None, new: _SecretData | None) -> None:
        if new is None or new == old:
            return
        try:
            pair = self._load(new)
        except (KeyError, ValueError, OSError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            log.error("Secret %s is unusable, so the last good certificate is kept: %s", self._secret, cause)
            return
        current = self._current()
        self._pairs = (pair, current) if current else (pair,)
        log.info("loaded the certificate in Secret %s", self._secret)
        if current:
            threading.Thread(target=self._adopt_once_trusted, args=(pair,), name="certificate", daemon=True).start()

    def _adopt_once_trusted(self, pair: _Pair) -> None:
        """cert-manager or a person can change the CA while the controller, which publishes it, is away."""
        while self._pairs[0] is pair and not self._is_trusted(pair):
            time.sleep(_LOOK_EVERY)
        pair.usable_from = time.monotonic() + _ADOPT_AFTER

    def _is_trusted(self, pair: _Pair) -> bool:
        try:
            configuration = self._client.get(WEBHOOK_CONFIGURATIONS, "", names.VALIDATION)
        except ApiError as error:
            return not error.transient  # without the permission to look, the pause has to do
        entries = dig(configuration, "webhooks", default=())
        bundles = (base64.b64decode(entry["clientConfig"].get("caBundle", "")) for entry in entries)
        return all(pair.authorities <= pem.split(bundle) for bundle in bundles)

    def _load(self, data: _SecretData) -> _Pair:
        expires_at = x509.load_pem_x509_certificate(data["tls.crt"]).not_valid_after_utc.timestamp()
        if expires_at <= time.time():
            raise ValueError("its certificate has expired")
        context = server_context(b"\n".join((data["tls.crt"], data["tls.key"])))
        if self._client_ca:
            context.load_verify_locations(self._client_ca)
            context.verify_mode = ssl.CERT_OPTIONAL  # the routes that need one insist on it
        return _Pair(context, expires_at, pem.authorities(data))


class AcceptedTokens:
    def __init__(self, client: Client, namespace: str, secret: str) -> None:
        self.known: tuple[bytes, ...] = ()
        self.informer = Informer(client, SECRETS, decode, namespace, named(secret))
        self.informer.listen(self._on_change)

    def accepts(self, token: str) -> bool:
        given = token.encode(errors="replace")
        return any(hmac.compare_digest(given, known) for known in self.known)

    def _on_change(self, _: _SecretData | None, new: _SecretData | None) -> None:
        if new and new.get("current"):
            self.known = tuple(new[key] for key in TOKEN_KEYS if new.get(key))
