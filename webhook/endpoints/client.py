"""Making a call: its credentials, its connection, and the words for what goes wrong."""

import base64
import copy
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Self

from webhook.api.base import SecretRef
from webhook.endpoints.call import MAX_BYTES, Answer, Call, trusting
from webhook.kube.cache import ClosingCache
from webhook.kube.errors import Busy, ReadError, TransportError, TransportFailure, Unreachable
from webhook.meta.clock import Deadline

if TYPE_CHECKING:
    from webhook.kube.transport import Response, Transport

_MAX_SECONDS = 10.0
# If earlier checks left less time than this, running out of it says nothing about the server.
_MIN_OUTAGE_SECONDS = 0.5
_MAX_SERVERS = 32
_TOKEN = re.compile(rb"[!-~]+")

ReadSecret = Callable[[str, str, float], Mapping[str, bytes]]


class HttpClient:
    """Safe to share between threads. `read_secret(namespace, name, timeout)` is called for each call that has one."""

    def __init__(self, read_secret: ReadSecret) -> None:
        self._read_secret = read_secret
        self._transports: ClosingCache[Transport] = ClosingCache(_MAX_SERVERS)

    def reading_secrets_with(self, read_secret: ReadSecret) -> Self:
        """It shares this client's connections, which hold no credentials."""
        client = copy.copy(self)
        client._read_secret = read_secret
        return client

    def send(self, call: Call, timeout: float) -> Answer:
        """Raises ReadError if there is no answer."""
        deadline, origin = Deadline.after(timeout), call.origin
        authorization, credentials = self._login(call.secret_ref, deadline) if call.secret_ref else ("", ())
        ca_bundle = call.ca_bundle if origin.scheme == "https" else None
        # By method too, so that a call that cannot be sent again never gets a connection that a GET has kept.
        key = origin.scheme, origin.netloc, ca_bundle, call.method
        transport = self._transports.get(key, partial(_new_transport, ca_bundle))
        url, headers = f"{origin.scheme}://{origin.netloc}{call.target}", _headers(call, authorization)
        seconds = min(deadline.seconds_left, _MAX_SECONDS)
        try:
            with transport.open(
                call.method, url, headers=headers, body=call.body, deadline=Deadline.after(seconds)
            ) as response:
                body = _body(response)
        except TransportError as error:
            raise _explain(error, call.server, seconds) from None
        return Answer(status=response.status, headers=response.headers(), body=body, credentials=credentials)

    def _login(self, reference: SecretRef, deadline: Deadline) -> tuple[str, tuple[str, ...]]:
        """The Authorization header, and the texts in it that no message may repeat."""
        secret = f"Secret {reference.namespace}/{reference.name}"
        try:
            data = self._read_secret(reference.namespace, reference.name, deadline.seconds_left)
        except (ReadError, LookupError) as error:
            # Never Unreachable: if the API server is down, that says nothing about this server.
            raise (Busy if isinstance(error, Busy) else ReadError)(f"{secret} cannot be read: {error}") from None
        # `echo` and editors end a file with a newline, and `kubectl create secret --from-file` keeps it.
        if token := data.get("token", b"").strip():
            if not _TOKEN.fullmatch(token):
                raise ReadError(f"the token in {secret} must be one word of ASCII, without 'Bearer'")
            return f"Bearer {token.decode()}", (token.decode(),)
        if "username" in data and "password" in data:
            username, password = data["username"].strip(), data["password"].rstrip(b"\r\n")
            encoded = base64.b64encode(username + b":" + password).decode()
            return f"Basic {encoded}", (encoded, password.decode(errors="replace"))
        raise ReadError(f"{secret} needs a token, or a username and a password")


def _headers(call: Call, authorization: str) -> list[tuple[str, str]]:
    headers = [("Host", str(call.origin.netloc)), ("Accept", "application/json"), ("User-Agent", "holdfast")]
    if call.body is not None:
        headers.append(("Content-Type", "application/json"))
    headers += ((name, value.strip()) for name, value in call.headers.items())
    if authorization:
        headers.append(("Authorization", authorization))
    if call.method != "GET":
        # It cannot be sent again, so a kept connection that closes just as it is used would look like an outage.
        headers += ("Connection", "close"), ("Content-Length", str(len(call.body or b"")))
    last_of_each_name = {name.lower(): (name, value) for name, value in headers}
    return list(last_of_each_name.values())


def _new_transport(ca_bundle: str | None) -> "Transport":
    # Here, because the HTTP library is slow to import, and most offline checks call nothing.
    from webhook.kube.transport import Transport

    try:
        return Transport(trusting(ca_bundle))
    except ValueError as error:
        raise ReadError(f"caBundle {error}") from None


def _body(response: "Response") -> bytes | None:
    try:
        return response.read(MAX_BYTES)
    except TransportError:
        if 200 <= response.status < 300:
            raise
        return None  # a refusal that is cut short is still a refusal, not an outage


def _explain(error: TransportError, server: str, seconds: float) -> ReadError:
    match error.failure:
        case TransportFailure.TIMEOUT if seconds < _MIN_OUTAGE_SECONDS:
            return ReadError(f"too little time was left to query {server}")
        case TransportFailure.TIMEOUT:
            return Unreachable(f"{server} did not answer within {seconds:.1f}s")
        case TransportFailure.NO_CONNECTION:
            return Unreachable(f"{server} cannot be reached: {error.detail}")
        case TransportFailure.CLOSED:
            return Unreachable(f"{server} closed the connection")
        case TransportFailure.UNTRUSTED:
            return ReadError(f"{server} has a certificate that is not trusted: {error.detail}; check caBundle")
        case TransportFailure.NO_TLS:
            return ReadError(f"{server} did not agree on TLS: {error.detail}; check the URL's scheme and port")
        case _:
            return ReadError(f"{server} did not answer in HTTP; check the URL's scheme and port")
