"""HTTP to an API server or to an endpoint, with one deadline for everything from the name lookup to the last byte.

A socket's timeout starts again with each read, so a server that drips bytes never meets it. Here each read and write is
given only the time that is left, through a network backend: https://www.encode.io/httpcore/network-backends/
"""

import ipaddress
import socket
import ssl
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore2 as httpcore
import socksio

from webhook.kube.errors import TransportError, TransportFailure
from webhook.meta.clock import Deadline

_IDLE_CONNECTIONS = 64
_IDLE_SECONDS = 60.0  # less than load balancers wait before they drop a connection in silence
_WRITE_BYTES = 16 * 1024
_HTTP = b"HTTP/"
_PROXY_FOUND_NOBODY = ("502", "503", "504", "Proxy Server could not connect")  # the library gives only a text


@dataclass(slots=True)
class _Exchange:
    """One request and its answer, as the sockets see them."""

    deadline: Deadline
    first_bytes: bytes = b""
    ended: bool = False


# The library passes nothing from a request to its socket, but both are on one thread.
_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class Response:
    """An answer whose body is yet to be read. Reading raises TransportError."""

    def __init__(self, response: httpcore.Response, exchange: _Exchange) -> None:
        self.status = response.status
        self._response = response
        self._exchange = exchange
        self._socket: socket.socket | None = response.extensions["network_stream"].get_extra_info("socket")
        self._lock = threading.Lock()

    def header(self, name: str) -> str:
        found = (value for key, value in self._response.headers if key.lower() == name.lower().encode())
        return next(found, b"").decode("latin-1")

    def headers(self) -> dict[str, str]:
        """By name in lower case. The values of a repeated one are joined by commas."""
        values: dict[str, list[str]] = {}
        for name, value in self._response.headers:
            values.setdefault(name.decode("latin-1").lower(), []).append(value.decode("latin-1"))
        return {name: ", ".join(each) for name, each in values.items()}

    def read(self, limit: int | None = None) -> bytes:
        """The body. One that is longer than `limit` is not read to its end."""
        chunks, size = [], 0
        with _translated(self._exchange):
            for chunk in self._response.iter_stream():
                chunks.append(chunk)
                size += len(chunk)
                if limit is not None and size > limit:
                    break
        return b"".join(chunks)

    def lines(self, silence: float) -> Iterator[bytes]:
        """The lines as they come, with no deadline but that something arrives every `silence` seconds."""
        chunks, pending = self._response.iter_stream(), list[bytes]()
        while True:
            self._exchange.deadline = Deadline.after(silence)
            with _translated(self._exchange):
                chunk = next(chunks, None)
            if chunk is None:
                yield from filter(None, [b"".join(pending)])  # a log may end without a newline
                return
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join((*pending, end))
                pending.clear()
            pending.append(rest)

    def interrupt(self) -> None:
        """From another thread: makes a read that is waiting fail."""
        with self._lock, suppress(OSError):
            if self._socket:
                # SSLSocket.shutdown drops TLS first, and the reader would take what is left of a record for the body.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            self._socket = None  # it may now serve another request
        self._response.close()


class Transport:
    """A pool of connections that threads share. It follows no redirect, and reads nothing from the environment."""

    def __init__(self, tls: ssl.SSLContext, *, server_name: str = "", proxy_url: str = "") -> None:
        self._extensions = {"sni_hostname": server_name} if server_name else {}
        self._pool = httpcore.ConnectionPool(
            ssl_context=tls,
            proxy=_proxy(proxy_url, tls) if proxy_url else None,
            max_connections=None,
            max_keepalive_connections=_IDLE_CONNECTIONS,
            keepalive_expiry=_IDLE_SECONDS,
            network_backend=_Backend(),
        )
        self._lock = threading.Lock()
        self._in_use = 0
        self._closed = False
        weakref.finalize(self, self._pool.close).atexit = False  # at exit, watches are still reading

    def close(self) -> None:
        """Requests that are under way finish first. Cutting them off would look like an outage."""
        with self._lock:
            self._closed = True
            if not self._in_use:
                self._pool.close()

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        *,
        headers: Sequence[tuple[str, str]],
        deadline: Deadline,
        body: bytes | None = None,
    ) -> Iterator[Response]:
        """`url` is escaped already. Raises TransportError."""
        fields = [(name.encode(), value.encode()) for name, value in headers]
        # In parts, because the library's own parser drops what follows a `;` at the end of the path.
        parts = urlsplit(url)
        target = (parts.path or "/") + (parts.query and f"?{parts.query}")
        where = httpcore.URL(scheme=parts.scheme, host=parts.hostname or "", port=parts.port, target=target)

        def send() -> Response:
            with _translated(exchange := _Exchange(deadline)):
                sending = self._pool.stream(method, where, headers=fields, content=body, extensions=self._extensions)
                return Response(stack.enter_context(sending), exchange)

        with self._using(), ExitStack() as stack:
            try:
                response = send()
            except TransportError as error:
                # A pooled connection can close just as it is used. Only a read is safe to send again.
                if error.failure is not TransportFailure.CLOSED or method != "GET":
                    raise
                response = send()
            stack.callback(response.close)
            yield response

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            self._in_use += 1
        try:
            yield
        finally:
            with self._lock:
                self._in_use -= 1
            if self._closed:
                self.close()


def _proxy(url: str, tls: ssl.SSLContext) -> httpcore.Proxy:
    """Go trusts the same authorities for a proxy as for the server."""
    parts = urlsplit(url)
    login = (unquote(parts.username).encode(), unquote(parts.password or "").encode()) if parts.username else None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return httpcore.Proxy(address, auth=login, ssl_context=tls if parts.scheme == "https" else None)


@contextmanager
def _translated(exchange: _Exchange) -> Iterator[None]:
    _exchange.set(exchange)
    try:
        yield
    except httpcore.TimeoutException:
        raise TransportError(TransportFailure.TIMEOUT) from None
    except httpcore.NetworkError as error:
        raise _network_failure(error) from None
    except httpcore.ProtocolError:
        cut_short = exchange.ended and _HTTP.startswith(exchange.first_bytes)
        raise TransportError(TransportFailure.CLOSED if cut_short else TransportFailure.NOT_HTTP) from None
    except (httpcore.ProxyError, socksio.ProtocolError) as error:
        if str(error).startswith(_PROXY_FOUND_NOBODY):
            raise TransportError(TransportFailure.NO_CONNECTION, "the proxy could not reach it") from None
        raise TransportError(TransportFailure.PROXY_REFUSED, error) from None


def _network_failure(error: httpcore.NetworkError) -> TransportError:
    match error.args[0]:
        case ssl.SSLCertVerificationError() as cause:
            return TransportError(TransportFailure.UNTRUSTED, cause.verify_message)
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError() | ConnectionResetError() | BrokenPipeError():
            return TransportError(TransportFailure.CLOSED)
        case ssl.SSLError() as cause:
            return TransportError(TransportFailure.NO_TLS, cause.reason)
        case cause:
            return TransportError(TransportFailure.NO_CONNECTION, getattr(cause, "strerror", None) or "no route")


def _seconds_left() -> float:
    if not (left := _exchange.get().deadline.seconds_left):
        raise httpcore.TimeoutException
    return left


class _Backend(httpcore.SyncBackend):
    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        *others, last = _addresses(host)
        for tried, address in enumerate(others):
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _Stream(super().connect_tcp(address, port, _seconds_left() / (len(others) + 1 - tried)))
        return _Stream(super().connect_tcp(last, port, _seconds_left()))


def _addresses(host: str) -> list[str]:
    """`getaddrinfo` has no time limit, so a new connection looks up a name on a thread that can be left behind."""
    with suppress(ValueError):
        return [str(ipaddress.ip_address(host))]
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            found.set_result([str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)])
        except (OSError, UnicodeError) as error:
            found.set_exception(httpcore.ConnectError(error))

    threading.Thread(target=look_up, name="name-lookup", daemon=True).start()
    try:
        return found.result(_seconds_left())
    except TimeoutError:
        raise httpcore.ConnectTimeout from None


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        data, exchange = self._stream.read(max_bytes, _seconds_left()), _exchange.get()
        exchange.first_bytes += data[: len(_HTTP) - len(exchange.first_bytes)]
        exchange.ended = not data
        return data

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _WRITE_BYTES):
            self._stream.write(buffer[start : start + _WRITE_BYTES], _seconds_left())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        exchange = _exchange.get()
        exchange.first_bytes = b""  # those were a proxy's
        # Never zero, so that it is the library that times out, and closes the socket.
        return _Stream(self._stream.start_tls(ssl_context, server_hostname, exchange.deadline.seconds_left + 0.001))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
