"""A real HTTP server that takes notifications. A test can make it slow, stop it and bring it back."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from types import SimpleNamespace

from cloudevents.core.bindings.http import HTTPMessage, from_http_event

from tests.cluster.support.waiting import eventually


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class Receiver:
    def __init__(self, host="127.0.0.1"):
        self.tries = []
        """Every request, from the moment that it arrives."""
        self.taken = []
        """Those that it answered with a 2xx."""
        self.answer = lambda request: 200
        """Gives a status, or a status and headers."""
        self.open = threading.Event()
        """While it is clear, requests hang."""
        self.open.set()
        self._host, self.port = host, 0
        self._server = None
        self.start()
        self.url = f"http://{host}:{self.port}"

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                request = SimpleNamespace(path=self.path, headers=self.headers, body=body, json=json.loads(body))
                receiver.tries.append(request)
                receiver.open.wait()
                answer = receiver.answer(request)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if 200 <= status < 300:
                    receiver.taken.append(request)
                with suppress(OSError):  # the sender has given up, or was killed
                    self.send_response(status)
                    for name, value in {"Content-Length": "0", **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = _Server((self._host, self.port), Handler)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        """Connections are refused until `start`."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def close(self):
        self.open.set()
        self.stop()

    def events(self, reason=None, **data):
        """The CloudEvents that it has taken, with that reason and those values in `data`. The SDK must accept each."""
        for request in list(self.taken):
            from_http_event(HTTPMessage(dict(request.headers), request.body))
        found = (request.json for request in list(self.taken))
        of_type = (event for event in found if reason is None or event["type"] == f"dev.holdfast.{reason.lower()}")
        return [event for event in of_type if data.items() <= event["data"].items()]

    def event(self, reason, **data):
        """Waits for the first."""
        return eventually(lambda: self.events(reason, **data), timeout=90, interval=0.05, message=f"{reason} {data}")[0]
