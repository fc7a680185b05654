"""Child processes for users' code, which can be killed when it overruns, and how they are shared out."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

from webhook.kube.shares import team_of, within_share
from webhook.languages.errors import LimitError
from webhook.languages.worker_loop import frame, read_frame
from webhook.meta.clock import Deadline

SPARE_WORKERS = 6
# A normal evaluation frees its worker much sooner than a new process could start.
GROW_AFTER_SECONDS = 0.05

_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from {module} import serve; serve()"
_PROJECT_ROOT = Path(__file__).parents[2]
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class Worker:
    """A process that runs `module.serve()`. The module may be in one of the folders `paths`.

    `send` and `receive` raise TimeoutError at the deadline, and another OSError or EOFError if the process has died.
    """

    def __init__(self, module: str, paths: Sequence[Path] = ()) -> None:
        self._socket, theirs = socket.socketpair()
        theirs.setblocking(True)  # whatever the default timeout of this process
        self._replies = self._socket.makefile("rb")
        search_path = [*filter(None, sys.path), *map(str, paths), str(_PROJECT_ROOT)]
        environment = {name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ}
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _BOOTSTRAP.format(module=module), *search_path],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env={**environment, "TZ": "UTC0"},
                    start_new_session=True,  # Ctrl-C is for the parent, which may still have requests to finish
                )
        except OSError:
            self._disconnect()
            raise
        self.pid = self._process.pid
        self.idle_since = time.monotonic()

    def send(self, payload: bytes, deadline: Deadline) -> None:
        self._set_timeout(deadline)
        self._socket.sendall(frame(payload))

    def receive(self, deadline: Deadline) -> bytes:
        self._set_timeout(deadline)
        return read_frame(self._replies)

    @property
    def stopped(self) -> bool:
        return self._process.returncode is not None

    @property
    def ran_out_of_time(self) -> bool:
        """Whether `cpu_limit` killed it. Known only after `stop`."""
        return self._process.returncode == -signal.SIGPROF

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._disconnect()

    def _disconnect(self) -> None:
        self._replies.close()
        self._socket.close()

    def _set_timeout(self, deadline: Deadline) -> None:
        if not (seconds := deadline.seconds_left):
            raise TimeoutError
        self._socket.settimeout(seconds)


class Workers:
    """Lends out workers, so that one policy's costly code cannot take them all. Thread-safe.

    A borrower holds at most `size` at a time, and up to SPARE_WORKERS more start for other borrowers. Those idle for
    `idle_seconds` are stopped, down to `keep`, which is `size` by default. A namespace's Gates have one share.
    """

    def __init__(
        self,
        language: str,
        module: str,
        *,
        size: int,
        idle_seconds: float,
        keep: int | None = None,
        paths: Sequence[Path] = (),
    ) -> None:
        self._language = language
        self._module = module
        self._paths = paths
        self._size = size
        self._keep = size if keep is None else keep
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._idle: list[Worker] = []  # longest idle first
        self._lent: Counter[Hashable] = Counter()
        self._shrinker: threading.Timer | None = None
        self._closed = False

    def borrow(self, borrower: Hashable, deadline: Deadline, *, fresh: bool = False) -> Worker:
        """Raises LimitError. With `fresh` the worker is a new process, which cannot have died while idle."""
        with self._changed:
            self._wait_for_turn(borrower, deadline)
            self._lent[borrower] += 1
            idle = self._idle.pop() if self._idle else None
        if idle is not None:
            if not fresh:
                return idle
            idle.stop()
        try:
            return Worker(self._module, self._paths)
        except OSError as error:
            self.give_back(borrower, None)
            raise LimitError(f"cannot start a {self._language} worker: {error.strerror}") from error

    def give_back(self, borrower: Hashable, worker: Worker | None) -> None:
        with self._changed:
            self._lent[borrower] -= 1
            if not self._lent[borrower]:
                del self._lent[borrower]
            if worker is not None and not worker.stopped:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
            if self._closed:
                self.close()
            elif self._shrinker is None:
                self._plan_shrinking()
            self._changed.notify_all()

    def close(self) -> None:
        """Stops the idle workers now, and the others as they come back."""
        with self._changed:
            self._closed = True
            if self._shrinker is not None:
                self._shrinker.cancel()
            while self._idle:
                self._idle.pop().stop()
            self._changed.notify_all()

    def idle_pids(self) -> list[int]:
        with self._changed:
            return [worker.pid for worker in self._idle]

    def _count(self) -> int:
        return len(self._idle) + self._lent.total()

    def _may_have_more(self, borrower: Hashable) -> bool:
        if self._lent[borrower] >= self._size:
            return False
        team = team_of(borrower)
        return not team or within_share(team, map(team_of, self._lent.elements()), self._size + SPARE_WORKERS)

    def _wait_for_turn(self, borrower: Hashable, deadline: Deadline) -> None:
        grow_at = Deadline.after(GROW_AFTER_SECONDS)
        while not self._closed:
            if deadline.passed:
                raise LimitError(f"no {self._language} worker became free in time")
            may_grow = grow_at.passed
            limit = self._size + (SPARE_WORKERS if may_grow else 0)
            if self._may_have_more(borrower) and (self._idle or self._count() < limit):
                return
            self._changed.wait(deadline.seconds_left if may_grow else min(grow_at.seconds_left, deadline.seconds_left))
        raise LimitError(f"the {self._language} workers have been shut down")

    def _plan_shrinking(self) -> None:
        self._shrinker = None
        if self._count() > self._keep:
            self._shrinker = threading.Timer(self._idle_seconds, self._shrink)
            self._shrinker.daemon = True
            self._shrinker.start()

    def _shrink(self) -> None:
        with self._changed:
            unused_since = time.monotonic() - self._idle_seconds
            while self._count() > self._keep and self._idle and self._idle[0].idle_since <= unused_since:
                self._idle.pop(0).stop()
            if not self._closed:
                self._plan_shrinking()
