"""Runs the webhook in gunicorn: one threaded worker, so that a slow check or a held request delays nobody else.

The master imports none of the rest of Holdfast, which keeps it small. Settings and hooks are described at
https://docs.gunicorn.org/en/stable/settings.html.
"""

import gc
import logging
import os
import signal
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker

if TYPE_CHECKING:
    from webhook.server.webhook import WebhookServer

CANNOT_BOOT = 3
"""The exit code by which a worker tells the master not to start another."""

_THREADS = 600
_CONNECTIONS = 2000
# Go's client drops an idle connection after 90 s. If the server closed it first, it could lose a request in flight.
# https://pkg.go.dev/net/http#DefaultTransport
_KEEPALIVE_SECONDS = 120
_HEARTBEAT_SECONDS = 1
_STUCK_AFTER_SECONDS = 30
_LOAD_WITHIN_SECONDS = 3


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        build: Callable[[], "WebhookServer"],
        *,
        listener: socket.socket,
        probe_listener: socket.socket | None,
        drain_seconds: float,
    ) -> None:
        """`build` is called in each new worker. The sockets belong to the master, and so outlive a worker's crash."""
        self.heartbeat = time.monotonic()
        self._build = build
        self._descriptor = listener.detach()  # gunicorn closes it
        self._probe_listener = probe_listener
        self._drain_seconds = drain_seconds
        self._webhook: WebhookServer
        super().__init__()

    def run_until_stopped(self, failure_code: int) -> None:
        master = os.getpid()
        gc.freeze()  # a collection in the worker would write to every page that it shares with the master
        try:
            self.run()
        except SystemExit as ending:  # a worker leaves this way too, and its code is for the master
            sys.exit(failure_code if ending.code and os.getpid() == master else ending.code)

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._descriptor}",
            "worker_class": _Worker,
            "logger_class": _Logger,
            "threads": _THREADS,
            "worker_connections": _CONNECTIONS,
            "keepalive": _KEEPALIVE_SECONDS,
            "timeout": 2 * _STUCK_AFTER_SECONDS,
            "graceful_timeout": int(self._drain_seconds) + 30,
            "forwarded_allow_ips": "",  # no proxy stands in front, so no header may change the scheme or the path
            "control_socket_disable": True,
            "certfile": os.devnull,  # it only switches TLS on; the hook has the certificate
            "ssl_context": self._ssl_context,
            "post_worker_init": self._drain_on_sigterm,
            "pre_request": self._close_connection_if_draining,
            "worker_exit": self._flush_events,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from webhook.reporting.probes import serve_probes
        from webhook.server.app import create_app

        self._webhook = self._build()
        self._webhook.start()
        app = create_app(self._webhook)
        if self._probe_listener:
            serve_probes(self._probe_listener, alive=self._why_stuck, ready=self._webhook.why_not_ready)
        # The port is open already. After a crash, callers do better in its backlog than with a failed handshake.
        deadline = time.monotonic() + _LOAD_WITHIN_SECONDS
        while self._webhook.why_not_ready() and time.monotonic() < deadline:
            time.sleep(0.02)
        gc.freeze()  # or each full collection would stop a request to look through every module
        return app

    def _why_stuck(self) -> str | None:
        return "the accept loop has stopped" if time.monotonic() - self.heartbeat > _STUCK_AFTER_SECONDS else None

    def _ssl_context(self, _config: object, _default: object) -> ssl.SSLContext:
        return self._webhook.certificate.context()

    def _drain_on_sigterm(self, _worker: object) -> None:
        """Release held requests at once, but put off gunicorn's shutdown until the Service's endpoints catch up."""

        def drain() -> None:
            self._webhook.holds.drain()
            time.sleep(self._drain_seconds)
            shut_down(signal.SIGTERM, None)

        def start_draining(*_: object) -> None:
            threading.Thread(target=drain, name="drain", daemon=True).start()

        shut_down: Any = signal.signal(signal.SIGTERM, start_draining)

    def _close_connection_if_draining(self, _worker: object, request: Any) -> None:
        """The API server would otherwise go on using an open connection to a terminating Pod."""
        if self._webhook.holds.draining:
            request.force_close()

    def _flush_events(self, _master: object, _worker: object) -> None:
        if hasattr(self, "_webhook"):  # gunicorn also calls this in the master, and in a worker that failed to boot
            self._webhook.flush()


class _Worker(ThreadWorker):  # type: ignore[misc]
    """The two things for which gunicorn has no setting or hook. They are why its major version is pinned."""

    app: Server
    nr_conns: int

    def notify(self) -> None:
        """The accept loop calls this on every turn, so it is what the liveness probe watches."""
        # Telling the master is a system call, for which this thread would take turns with the one that has the request.
        if (now := time.monotonic()) - self.app.heartbeat >= _HEARTBEAT_SECONDS:
            self.app.heartbeat = now
            super().notify()

    def finish_request(self, conn: Any, fs: Future[Any]) -> None:
        """Close connections in the thread pool.

        gunicorn waits up to 2 s in the accept loop for each client to hang up, so a few that never do would stall
        every request. See `close_graceful` in https://github.com/benoitc/gunicorn/blob/master/gunicorn/util.py.
        """
        if fs.cancelled() or fs.exception() or fs.result():
            super().finish_request(conn, fs)
        else:
            self.nr_conns -= 1
            self.tpool.submit(conn.close, graceful=conn.sock.fileno() >= 0)


class _Logger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages to Holdfast's log, without URLs: every URL holds the token."""

    def setup(self, cfg: object) -> None:
        self.error_log = logging.getLogger("webhook.server.gunicorn")
        self.error_log.addFilter(_without_url)

    def access(self, *_: object) -> None:
        """There is no access log."""


def _without_url(record: logging.LogRecord) -> bool:
    if str(record.msg).startswith("Error handling request"):
        record.msg, record.args = "error handling a request", ()
    return True
