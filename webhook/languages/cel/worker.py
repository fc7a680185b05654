"""The process that evaluates costly expressions. The kernel holds each evaluation to its limits."""

import enum
import pickle
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from webhook.languages import worker_loop
from webhook.languages.cel.engine import EngineError, Program

CPU_SECONDS = 1.0
MEMORY_BYTES = 64 * 1024 * 1024  # for one evaluation, on top of its input
MAX_RESULT_BYTES = 4 * 1024 * 1024  # the caller has to hold it; no Kubernetes object is larger

_PROCESS_MEMORY_BYTES = 1024 * 1024 * 1024
_INPUT_COPIES = 3  # as sent, as Python's values and as the evaluator's


class Task(NamedTuple):
    source: str
    names: frozenset[str]
    data: dict[str, Any]
    data_bytes: int


class Ending(enum.Enum):
    """The first half of a reply. The second is the value, or the evaluator's error."""

    VALUE = enum.auto()
    ERROR = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    TOO_LARGE = enum.auto()


_program = lru_cache(maxsize=32)(Program)


def serve() -> None:
    _program("true", frozenset()).run({})  # so that what the evaluator needs for itself counts as in use
    worker_loop.serve(partial(_answer, at_rest=_memory_in_use()), memory_bytes=_PROCESS_MEMORY_BYTES)


def _answer(payload: bytes, at_rest: int | None) -> Iterator[bytes]:
    task: Task = pickle.loads(payload)
    program = _program(task.source, task.names)
    limit = at_rest + task.data_bytes * _INPUT_COPIES + MEMORY_BYTES if at_rest else None
    try:
        with _memory_limit(limit), worker_loop.cpu_limit(CPU_SECONDS):
            reply = pickle.dumps((Ending.VALUE, program.run(task.data)))
    except EngineError as error:
        reply = pickle.dumps((Ending.ERROR, str(error)))
    except MemoryError:
        reply = pickle.dumps((Ending.OUT_OF_MEMORY, None))
    yield reply if len(reply) <= MAX_RESULT_BYTES else pickle.dumps((Ending.TOO_LARGE, None))


def _memory_in_use() -> int | None:
    """What counts against RLIMIT_DATA. Only Linux tells, and only Linux applies that limit to every allocation."""
    with suppress(FileNotFoundError):
        return int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    return None


@contextmanager
def _memory_limit(limit: int | None) -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if limit:
        resource.setrlimit(resource.RLIMIT_DATA, (min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
