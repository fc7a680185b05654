"""One try at delivering one notification."""

import hmac
from collections.abc import Callable, Mapping
from http import HTTPStatus

from urllib3.util import Url

from webhook.api.base import SecretRef
from webhook.api.reference import PolicyRef
from webhook.endpoints import Answer, Call, HttpClient
from webhook.endpoints.call import masked
from webhook.kube.errors import ReadError
from webhook.kube.identity import identity_of
from webhook.kube.reader import LiveReader
from webhook.kube.selection import require_home
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.formats import encode
from webhook.reporting.notifications.notification import Notification
from webhook.reporting.notifications.record import parse_receiver

SIGNATURE_HEADER = "X-Signature"
"""As Flux's `generic-hmac` Receiver expects it."""

_TIMEOUT = 10.0
_TEMPORARY_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class SendError(Exception):
    """Its text has no URL, nothing of a Secret, and nothing that the receiver said."""

    def __init__(self, message: str, *, refused: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.refused = refused
        """The receiver is up, so it may take another message."""
        self.retry_after = retry_after


class Sender:
    def __init__(self, reader: LiveReader, gate_may_call: Callable[[str], bool]) -> None:
        self._reader = reader
        self._gate_may_call = gate_may_call
        self._http = HttpClient(reader.secret)

    def send(self, destination: Destination, notification: Notification) -> None:
        """The Secret is read each time, so that a new URL or key takes effect at once. Raises SendError."""
        secret = self._secret(destination.secret_ref, destination.policy) if destination.secret_ref else {}
        url = self._url(destination, secret)
        headers, body = encode(notification, destination.format)
        # `echo` and editors end a file with a newline, and `kubectl create secret --from-file` keeps it.
        if key := secret.get("hmacKey", b"").rstrip(b"\r\n"):
            headers[SIGNATURE_HEADER] = f"sha256={hmac.new(key, body, 'sha256').hexdigest()}"
        call = Call(server="it", origin=url, target=url.request_uri, method="POST", headers=headers, body=body)
        try:
            answer = self._http.send(call, _TIMEOUT)
        except ReadError as error:  # an error of TLS names the host
            raise SendError(masked(str(error), [str(url.host).strip("[]")])) from None
        if not 200 <= answer.status < 300:
            refused = answer.status not in _TEMPORARY_STATUSES
            raise SendError(f"it answered HTTP {answer.status}", refused=refused, retry_after=_retry_after(answer))

    def _secret(self, ref: SecretRef, policy: PolicyRef | None) -> Mapping[str, bytes]:
        try:
            if policy and policy.namespace:
                require_home(policy, ref.namespace)
            return self._reader.secret(ref.namespace, ref.name, identity=identity_of(policy) if policy else None)
        except ReadError as error:
            raise SendError(str(error)) from None

    def _url(self, destination: Destination, secret: Mapping[str, bytes]) -> Url:
        text = secret.get("url", b"").decode(errors="replace").strip() or destination.url
        if not text:
            raise SendError("the Secret has no key url")
        try:
            url = parse_receiver(text)
        except ValueError as error:
            raise SendError(f"its URL {error}") from None
        if destination.kind == "gate" and not self._gate_may_call(text):
            raise SendError(
                "a Gate may call only the hosts that an admin has allowed. "
                "Ask an admin to add this one to the chart's teams.allowedHosts, or to --allow-host"
            )
        return url


def _retry_after(answer: Answer) -> float:
    text = answer.headers.get("retry-after", "").strip()
    return float(text) if text.isdecimal() else 0.0
