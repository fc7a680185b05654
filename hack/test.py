"""Run the checks, installing what they need first: `python3 -m hack.test [--all | PYTEST ARGUMENTS]`."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO

from hack import ROOT, bootstrap, image_python, tools
from hack.cluster import node_obstacles
from hack.host import exit_with, progress

Steps = dict[str, list[str]]
"""Commands, by the name that the summary gives them."""

# What needs a cluster runs on the image's Python, which is what users get.
_PYTEST = str(image_python.VENV / "bin" / "pytest")
# Cluster tests often wait, so more workers than cores pay off. Each has a cluster of its own.
_PARALLEL = [_PYTEST, "--numprocesses=4", "--dist=worksteal"]
# The tests start thousands of Go and Python programs, and are bound by the processor.
_LESS_PROCESSOR_TIME = {"GOGC": "400", "PYTHONDONTWRITEBYTECODE": ""}
_STATIC_CHECKS = {
    "ruff check": ["ruff", "check", "."],
    "ruff format": ["ruff", "format", "--check", "."],
    "mypy": ["mypy"],
    "import layers": ["lint-imports", "--no-logo"],
}
_BUILDS = {
    "image": [sys.executable, "-m", "hack.image"],
    "clients": [sys.executable, "-m", "hack.clients"],
}
_BY_FILE = [_PYTEST, "--dist=loadfile", "--durations=5"]


def _tests(folder: str, names: str) -> list[str]:
    return [f"tests/{folder}/{name}" for name in names.split()]


_JOBS = _tests("cluster/jobs", "test_crashes.py test_created_resources.py test_outcomes.py test_queue.py")
_LIFECYCLE = _tests(
    "cluster/lifecycle", "test_after_delete.py test_cascade.py test_modes_and_waivers.py test_rollout.py"
)
# A stage is a list, whose parts run side by side. More clusters at once would starve each other on two cores.
_SOME_CLUSTER_TESTS: list[Steps] = [
    {"admission tests": [_PYTEST, *_tests("cluster", "admission approvals growth scan record fleet/test_fleets.py")]},
    {"promise tests": [_PYTEST, *_tests("cluster", "promise teams")]},
    {
        "chart tests": [
            _PYTEST,
            *_tests("installed", "test_access.py test_approvals.py test_teams.py test_notifications.py"),
        ],
        "run tests": [_PYTEST, *_JOBS, *_LIFECYCLE, "tests/cluster/language/test_stable_for.py"],
        "guide tests": [_PYTEST, "tests/cluster/guides"],
    },
]
_ALL_CLUSTER_TESTS: list[Steps] = [
    {"cluster tests": [*_PARALLEL, "--durations=10", "tests/cluster"]},
    {
        "chart tests": [_PYTEST, "--durations=5", "tests/installed"],
        "image's Python": [_PYTEST, "tests/unit"],
    },
]
_LATER_STAGES: list[list[Steps]] = [
    [
        {"client tests": [*_BY_FILE, "--numprocesses=2", "tests/clients"]},
        {"upgrade tests": [_PYTEST, "tests/upgrade"], "history test": [_PYTEST, "tests/history"]},
    ],
    [{"platform tests": [*_BY_FILE, "--numprocesses=3", "tests/platforms"]}],
]


@dataclass(frozen=True)
class Outcome:
    step: str
    passed: bool
    seconds: float

    def __str__(self) -> str:
        return f"{'passed' if self.passed else 'FAILED'}  {self.step:<16}{self.seconds:5.0f} s"


def step(name: str, command: list[str], output: IO[str] | None = None) -> Outcome:
    progress(name)
    started = time.monotonic()
    path = os.pathsep.join([str(bootstrap.BIN), str(tools.bin_folder()), os.environ.get("PATH", os.defpath)])
    environment = {**os.environ, **_LESS_PROCESSOR_TIME, "PATH": path}
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=output, stderr=output, check=False)
    return Outcome(name, done.returncode == 0, time.monotonic() - started)


def static_checks() -> list[Outcome]:
    return [step(name, command) for name, command in _STATIC_CHECKS.items()]


def quick_checks() -> list[Outcome]:
    return [*static_checks(), step("unit tests", ["pytest", "--numprocesses=auto", "tests/unit"])]


def suites(first_stage: list[Steps]) -> list[Outcome]:
    if obstacles := node_obstacles():
        outcomes = quick_checks()
        progress(f"The cluster tests cannot run here. They need: {'; '.join(obstacles)}")
        return [*outcomes, Outcome("cluster tests", passed=False, seconds=0)]
    with ThreadPoolExecutor() as background:
        # Before any cluster starts: beside six of them, a first build gets too little of two cores to finish in time.
        builds = background.submit(in_turn, _BUILDS)
        outcomes = [*quick_checks(), *builds.result()]
        for stage in (first_stage, *_LATER_STAGES):
            outcomes += [outcome for part in background.map(in_turn, stage) for outcome in part]
    return outcomes


def in_turn(steps: Steps) -> list[Outcome]:
    """For steps that run beside others. Each one's output is printed whole when it ends."""
    outcomes = []
    for name, command in steps.items():
        with tempfile.TemporaryFile("w+") as output:
            outcomes.append(step(name, command, output))
            output.seek(0)
            print(f"\n{name}:\n{output.read()}", flush=True)
    return outcomes


def main() -> int:
    with ThreadPoolExecutor() as background:
        environment = background.submit(bootstrap.install)
        tools.install()
        image_python.install()
        environment.result()
    arguments = sys.argv[1:]
    if arguments in ([], ["--all"]):
        outcomes = suites(_ALL_CLUSTER_TESTS if arguments else _SOME_CLUSTER_TESTS)
    else:
        outcomes = [*static_checks(), step("tests", [*_PARALLEL, *arguments])]
    print("", *outcomes, sep="\n")
    if not arguments:
        print("\nThat was a part of tests/cluster and tests/installed. For the rest too: python3 -m hack.test --all")
    return 0 if all(outcome.passed for outcome in outcomes) else 1


if __name__ == "__main__":
    exit_with(main)
