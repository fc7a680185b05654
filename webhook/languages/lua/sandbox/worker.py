"""A Lua worker: one evaluation after another, each in a Lua state of its own."""

import select
import sys
from collections.abc import Iterator

import orjson

from webhook.languages import worker_loop

from .protocol import Batch
from .state import LuaState, ScriptError

# Lua's allocator limits the script. This limit also covers what Python allocates on the script's behalf.
_PROCESS_MEMORY_BYTES = 512 * 1024 * 1024
# Making the next state at once would compete for the processor with the request that has just been judged.
_PAUSE_AFTER_BATCH_SECONDS = 0.005


def serve() -> None:
    state = LuaState()

    def answer(payload: bytes) -> Iterator[bytes]:
        nonlocal state
        batch = Batch.from_bytes(payload)
        for count, obj in enumerate(batch.objects, 1):
            yield orjson.dumps(_evaluate(state, batch, obj))
            if count == len(batch.objects):
                select.select([sys.stdin], [], [], _PAUSE_AFTER_BATCH_SECONDS)
            state = LuaState()  # after the answer, so that the caller does not wait for it

    worker_loop.serve(answer, memory_bytes=_PROCESS_MEMORY_BYTES)


def _evaluate(state: LuaState, batch: Batch, obj: bytes) -> tuple[str | None, str]:
    try:
        state.load(batch, obj)
        with worker_loop.cpu_limit(batch.cpu_seconds):
            return state.run()
    except ScriptError as error:
        return None, str(error)
    except MemoryError:
        return None, "the input is too large for a script"
