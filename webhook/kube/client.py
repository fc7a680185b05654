"""Requests to one API server, as one identity. A timeout bounds the whole call, and every failure is an ApiError."""

import copy
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote, urlencode, urlsplit

import orjson

from webhook import __version__
from webhook.api.names import MANAGER
from webhook.kube.credentials import Credential, Credentials
from webhook.kube.errors import (
    ApiError,
    CredentialsError,
    TransportError,
    TransportFailure,
    UnreadableError,
    WrongServerError,
    from_status,
)
from webhook.kube.identity import Impersonation
from webhook.kube.kubeconfig import ClusterInfo
from webhook.kube.listing import objects_in
from webhook.kube.resources import Resource
from webhook.kube.tls import client_context
from webhook.kube.transport import Response, Transport
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, dig, name_of, namespace_of

TIMEOUT = 10.0
_PAGE_SIZE = 1000
_SHORTEST_PAUSE = 0.25  # for `Retry-After: 0`
_JSON = "application/json"

Query = Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Stream:
    """Lines to read as they come. `interrupt` ends the reading from another thread."""

    lines: Iterator[bytes]
    interrupt: Callable[[], None]

    def __iter__(self) -> Iterator[bytes]:
        return self.lines


class Client:
    """Safe to share between threads. `context` and `namespace` are the kubeconfig's; a Pod has no context."""

    def __init__(
        self,
        cluster: ClusterInfo,
        credentials: Credentials,
        *,
        context: str = "",
        namespace: str = "default",
        impersonation: Impersonation | None = None,
    ) -> None:
        self.host = cluster.server
        self.context = context
        self.namespace = namespace
        self.impersonation = impersonation
        self._credentials = credentials
        self._headers = _headers(self.host, impersonation)
        self._pool = _Pool(cluster, credentials.get(Deadline.after(TIMEOUT)).key_pair)

    def impersonating(self, identity: Impersonation | None) -> "Client":
        """Itself for None. Another shares this client's connections, because an identity is only a header."""
        if identity is None:
            return self
        client = copy.copy(self)
        client.impersonation, client._headers = identity, _headers(self.host, identity)
        return client

    def close(self) -> None:
        self._pool.close()

    def get(self, resource: Resource, namespace: str, name: str, timeout: float = TIMEOUT) -> Json | None:
        try:
            return self.request("GET", resource.path(namespace, name), timeout=timeout)
        except ApiError as error:
            if error.object_missing:
                return None
            raise

    def pages(
        self, resource: Resource, namespace: str = "", query: Query | None = None, timeout: float = TIMEOUT
    ) -> Iterator[Json]:
        """A consistent list, page by page. `timeout` covers them all."""
        return (page for _, page in self.pages_as_sent(resource, namespace, query, timeout))

    def pages_as_sent(
        self, resource: Resource, namespace: str, query: Query | None, timeout: float
    ) -> Iterator[tuple[bytes, Json]]:
        """Each page's JSON, and the page."""
        deadline, cursor = Deadline.after(timeout), ""
        while True:
            url = self._url(resource.path(namespace), {"limit": _PAGE_SIZE, **(query or {}), "continue": cursor})
            with self._open("GET", url, headers={"Accept": _JSON}, timeout=deadline.seconds_left) as response:
                content = response.read()
            page = self._parse(content)
            page["items"] = objects_in(page, resource)
            yield content, page
            if not (cursor := dig(page, "metadata", "continue")):
                return

    def list(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: object = "",
        fields: str = "",
        timeout: float = TIMEOUT,
    ) -> list[Json]:
        pages = self.pages(resource, namespace, {"labelSelector": labels, "fieldSelector": fields}, timeout)
        return [item for page in pages for item in page["items"]]

    def create(
        self, resource: Resource, obj: Json, *, dry_run: bool = False, strict: bool = False, timeout: float = TIMEOUT
    ) -> Json:
        query = {"dryRun": dry_run and "All", "fieldValidation": strict and "Strict"}
        return self.request("POST", resource.path(namespace_of(obj)), obj, query, timeout=timeout)

    def replace(self, resource: Resource, obj: Json, subresource: str = "", timeout: float = TIMEOUT) -> Json:
        """Conditional on the object's `resourceVersion`."""
        return self.request("PUT", resource.path(namespace_of(obj), name_of(obj), subresource), obj, timeout=timeout)

    def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        changes: Json,
        subresource: str = "",
        *,
        timeout: float = TIMEOUT,
    ) -> Json:
        """A JSON merge patch. With `metadata.resourceVersion` in it, it is conditional."""
        path = resource.path(namespace, name, subresource)
        return self.request("PATCH", path, changes, timeout=timeout, content_type="application/merge-patch+json")

    def apply(self, resource: Resource, obj: Json, *, timeout: float = TIMEOUT) -> Json:
        path, query = resource.path(namespace_of(obj), name_of(obj)), {"fieldManager": MANAGER, "force": "true"}
        return self.request("PATCH", path, obj, query, timeout=timeout, content_type="application/apply-patch+yaml")

    def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        preconditions: Json | None = None,
        *,
        timeout: float = TIMEOUT,
    ) -> None:
        """Done if the object is gone already. Without the propagation policy, a Job would leave its Pods running."""
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        try:
            self.request("DELETE", resource.path(namespace, name), options, timeout=timeout)
        except ApiError as error:
            if not error.not_found:
                raise

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Query | None = None,
        *,
        timeout: float = TIMEOUT,
        content_type: str = _JSON,
    ) -> Json:
        headers = {"Accept": _JSON} if body is None else {"Accept": _JSON, "Content-Type": content_type}
        payload = None if body is None else orjson.dumps(body)
        with self._open(method, self._url(path, query), headers=headers, timeout=timeout, body=payload) as response:
            return self._parse(response.read())

    def text(self, path: str, query: Query, timeout: float = TIMEOUT) -> str:
        with self._open("GET", self._url(path, query), headers={"Accept": "*/*"}, timeout=timeout) as response:
            return response.read().decode(errors="replace")

    @contextmanager
    def stream(self, path: str, query: Query, silence: float) -> Iterator[Stream]:
        """For a watch. It fails if nothing arrives for `silence` seconds."""
        with self._open("GET", self._url(path, query), headers={"Accept": _JSON}, timeout=silence) as response:
            yield Stream(response.lines(silence), response.interrupt)

    def _parse(self, content: bytes) -> Json:
        try:
            answer: Json = orjson.loads(content)
        except orjson.JSONDecodeError:
            raise UnreadableError(self.host) from None
        return answer

    def _url(self, path: str, query: Query | None) -> str:
        url = self.host + quote(path, safe="/%:?=&")
        parameters = urlencode({key: value for key, value in (query or {}).items() if value})
        return f"{url}?{parameters}" if parameters else url

    @contextmanager
    def _open(
        self, method: str, url: str, *, headers: Mapping[str, str], timeout: float, body: bytes | None = None
    ) -> Iterator[Response]:
        """A 401 or a 429 means that nothing was done, so even a write may be sent again."""
        deadline, renewed, refusal = Deadline.after(timeout), False, None
        credential = self._credentials.get(deadline)
        while True:
            fields = [*self._headers, *headers.items()]
            if credential.authorization:
                fields.append(("Authorization", credential.authorization))
            transport = self._pool.transport_for(credential)
            try:
                with transport.open(method, url, headers=fields, deadline=deadline, body=body) as response:
                    if response.status < HTTPStatus.MULTIPLE_CHOICES:
                        yield response
                        return
                    refusal = _refusal(response)
            except TransportError as error:
                if refusal and error.failure is TransportFailure.TIMEOUT:
                    raise refusal from None  # the pauses used up the time, which is no outage
                raise _no_answer(error, self.host) from None
            if refusal.unauthorized and not renewed:
                refused, credential, renewed = credential, self._credentials.get(deadline, refused=credential), True
                if credential != refused:
                    continue
            pause = _pause(refusal, response)
            if pause is None or pause >= deadline.seconds_left:
                raise refusal
            time.sleep(pause)


class _Pool:
    def __init__(self, cluster: ClusterInfo, key_pair: bytes) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._key_pair = key_pair
        self._transport = _new_transport(cluster, key_pair)

    def close(self) -> None:
        self._transport.close()

    def transport_for(self, credential: Credential) -> Transport:
        """A connection keeps the certificate that it began with, so a new certificate needs new connections."""
        with self._lock:
            if credential.key_pair != self._key_pair:
                old, self._transport = self._transport, _new_transport(self._cluster, credential.key_pair)
                self._key_pair = credential.key_pair
                old.close()
            return self._transport


def _headers(host: str, impersonation: Impersonation | None) -> list[tuple[str, str]]:
    headers = [("Host", urlsplit(host).netloc), ("User-Agent", f"{MANAGER}/{__version__}")]
    return headers + impersonation.headers() if impersonation else headers


def _new_transport(cluster: ClusterInfo, key_pair: bytes) -> Transport:
    verify = not cluster.insecure_skip_tls_verify
    try:
        tls = client_context(cluster.certificate_authority_data, key_pair=key_pair, verify=verify)
    except (ValueError, ssl.SSLError):
        problem = "the certificate-authority, or the client certificate and its key, are not PEM or do not match"
        raise CredentialsError(problem) from None
    except OSError as error:
        raise CredentialsError(f"a client certificate needs a temporary folder: {error.strerror}") from None
    return Transport(tls, server_name=cluster.tls_server_name, proxy_url=cluster.proxy_url)


def _refusal(response: Response) -> ApiError:
    try:
        status = orjson.loads(response.read())
    except (orjson.JSONDecodeError, TransportError):  # a refusal that is cut short is still no outage
        status = None
    return from_status(status if isinstance(status, dict) else {}, response.status)


def _pause(refusal: ApiError, response: Response) -> float | None:
    """How long the API server asks to be left alone. A webhook's 429 is a gate that is not open yet, not load."""
    seconds = response.header("Retry-After")
    if refusal.throttled and not refusal.denying_webhook and seconds.isdecimal():
        return max(float(seconds), _SHORTEST_PAUSE)
    return None


def _no_answer(error: TransportError, host: str) -> ApiError:
    match error.failure:
        case TransportFailure.TIMEOUT:
            return ApiError(0, f"{host} did not answer in time")
        case TransportFailure.NO_CONNECTION:
            return ApiError(0, f"cannot connect to {host}: {error.detail}")
        case TransportFailure.CLOSED:
            return ApiError(0, f"{host} closed the connection")
        case TransportFailure.UNTRUSTED | TransportFailure.NO_TLS:
            return WrongServerError(0, f"TLS with {host} failed: {error.detail}")
        case TransportFailure.NOT_HTTP:
            return WrongServerError(0, f"{host} did not answer in HTTP")
        case TransportFailure.PROXY_REFUSED:
            return WrongServerError(0, f"the proxy for {host} refused the connection: {error.detail}")
