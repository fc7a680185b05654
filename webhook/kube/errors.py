"""What can go wrong with the API server, and the one place that tells its errors apart.

Some errors have no reason or cause of their own, so they are known by their text. Nothing else reads that text.
"""

import re
from enum import Enum, auto
from http import HTTPStatus

from webhook.meta.objects import Json, dig

_GATEWAY_ERRORS = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
# https://github.com/kubernetes/apiserver/blob/master/pkg/endpoints/handlers/responsewriters/errors.go
_NOT_PERMITTED = re.compile(r'User ".*" cannot \w+ (resource|path) "')
# https://github.com/kubernetes/apiserver/blob/master/pkg/admission/plugin/webhook/errors/statuserror.go
_WEBHOOK_DENIAL = re.compile(r'admission webhook "([^"]+)" denied the request')


class ReadError(Exception):
    """Something could not be read. The message is shown to users and holds no credentials."""


class Unreachable(ReadError):  # noqa: N818
    """Another cluster, or Prometheus, is down. This is the only error that `onError: Pass` covers."""


class KindNotServed(ReadError):  # noqa: N818
    """The cluster answered, and has no such kind in any version."""


class Busy(ReadError):  # noqa: N818
    """An API server is overloaded, or this cluster's is down. That is no verdict: the client is told to retry."""


class HistoryGoneError(ReadError):
    """The API server no longer has the changes since that resourceVersion."""


class KubeconfigError(Exception):
    """One line, which never quotes a credential."""


class TransportFailure(Enum):
    TIMEOUT = auto()
    NO_CONNECTION = auto()
    CLOSED = auto()
    UNTRUSTED = auto()
    NO_TLS = auto()
    NOT_HTTP = auto()
    PROXY_REFUSED = auto()


class TransportError(Exception):
    """`detail` repeats neither the request nor what the server sent: both can hold credentials."""

    def __init__(self, failure: TransportFailure, detail: object = "") -> None:
        super().__init__(failure, detail)
        self.failure = failure
        self.detail = str(detail)


class ApiError(Exception):
    """`code` is the HTTP status, or 0 if there was no answer. `status` is the API server's Status object."""

    def __init__(self, code: int, message: str, status: Json | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status or {}

    @property
    def no_answer(self) -> bool:
        return self.code == 0

    @property
    def throttled(self) -> bool:
        return self.code == HTTPStatus.TOO_MANY_REQUESTS

    @property
    def outage(self) -> bool:
        """The server, or its storage, is down. Any other 500, such as a broken conversion webhook's, may well last."""
        storage_is_down = self.code == HTTPStatus.INTERNAL_SERVER_ERROR and (
            self.reason == "ServerTimeout" or str(self).startswith(("etcdserver:", "rpc error:"))
        )
        return self.no_answer or self.code in _GATEWAY_ERRORS or storage_is_down

    @property
    def transient(self) -> bool:
        """Worth trying again later."""
        return self.no_answer or self.throttled or self.code >= HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def unauthorized(self) -> bool:
        return self.code == HTTPStatus.UNAUTHORIZED

    @property
    def forbidden(self) -> bool:
        """Any 403: from authorization, a quota or an admission webhook."""
        return self.code == HTTPStatus.FORBIDDEN

    @property
    def not_permitted(self) -> bool:
        """Authorization refused it, so a role would mend it."""
        return self.forbidden and not self.denying_webhook and bool(_NOT_PERMITTED.search(str(self)))

    @property
    def impersonation_refused(self) -> bool:
        return self.not_permitted and " cannot impersonate resource " in str(self)

    @property
    def quota_exceeded(self) -> bool:
        return self.forbidden and not self.denying_webhook and "exceeded quota" in str(self)

    @property
    def namespace_terminating(self) -> bool:
        return any(cause.get("reason") == "NamespaceTerminating" for cause in self._causes)

    @property
    def denying_webhook(self) -> str | None:
        """The name of the admission webhook that denied the request, if one did."""
        denial = _WEBHOOK_DENIAL.match(str(self))
        return denial[1] if denial else None

    @property
    def webhook_failed(self) -> bool:
        """The API server could not call an admission webhook."""
        return self.code == HTTPStatus.INTERNAL_SERVER_ERROR and "failed calling webhook" in str(self)

    @property
    def not_found(self) -> bool:
        return self.code == HTTPStatus.NOT_FOUND

    @property
    def object_missing(self) -> bool:
        """As opposed to a 404 for the whole kind."""
        return self.not_found and bool(dig(self.status, "details", "name"))

    @property
    def conflict(self) -> bool:
        """The name is taken, or the object has changed since it was read."""
        return self.code == HTTPStatus.CONFLICT

    @property
    def gone(self) -> bool:
        """The resourceVersion of a watch or a list is too old."""
        return self.code == HTTPStatus.GONE

    @property
    def reason(self) -> str:
        """Such as `Invalid`. Unlike the message, it quotes nothing that was sent."""
        return str(self.status.get("reason") or self.code)

    @property
    def invalid_fields(self) -> list[str]:
        return sorted({cause["field"] for cause in self._causes if cause.get("field")})

    @property
    def _causes(self) -> list[Json]:
        return list(dig(self.status, "details", "causes", default=()))


class WrongServerError(ApiError):
    """Something answered, but TLS, HTTP or the proxy's login failed. That is a wrong kubeconfig, not an outage."""

    @property
    def outage(self) -> bool:
        return False


class CredentialsError(ApiError):
    """No request was sent, because its token or certificate could not be had."""

    def __init__(self, message: str) -> None:
        super().__init__(HTTPStatus.UNAUTHORIZED, message)


class UnreadableError(ApiError):
    """No outage either: whoever can store one deeply nested object can cause it."""

    def __init__(self, host: str) -> None:
        message = f"the answer from {host} is not JSON, or is nested too deeply"
        super().__init__(HTTPStatus.INTERNAL_SERVER_ERROR, message)


def from_status(status: Json, code: int) -> ApiError:
    return ApiError(code, str(status.get("message") or f"the API server answered HTTP {code}"), status)
