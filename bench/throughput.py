"""Many clients at once, in turns of a second against the floor."""

import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bench import manifests, peers
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action

CLIENTS = 50
# The API server keeps 25 idle connections to a webhook, so a shorter turn would mostly measure opening the others.
_TURN_SECONDS = 4


def measure(stage: Stage, report: Report) -> None:
    stage.gate("cel", manifests.CEL_CHECK)
    peers.floor(stage)
    users = [stage.new_user() for _ in range(CLIENTS)]
    crowds = {name: [user.deploying(manifests.deployment(name)) for user in users] for name in ("cel", "floor")}
    with ThreadPoolExecutor(CLIENTS) as pool:
        turns = [{name: _rate(pool, crowd) for name, crowd in crowds.items()} for _ in range(stage.times(6) + 1)]
    holdfast, floor = (statistics.mean(turn[name] for turn in turns[1:]) for name in crowds)
    stage.require_admits(["cel"], CLIENTS * len(turns))
    work, detail = f"{CLIENTS} clients, throughput against the floor", f"{holdfast:.0f} a second against {floor:.0f}"
    report.add(Figure(work, holdfast / floor, 0.5, 0.8, detail, higher_is_better=True))


def _rate(pool: ThreadPoolExecutor, crowd: Sequence[Action]) -> float:
    started = time.monotonic()

    def repeat(action: Action) -> int:
        count = 0
        while not count or time.monotonic() < started + _TURN_SECONDS:
            action()
            count += 1
        return count

    return sum(pool.map(repeat, crowd)) / (time.monotonic() - started)
