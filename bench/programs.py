"""A program under measurement, and what it uses."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hack import ROOT
from hack.host import wait_until

_IDLE = 0.1
"""Of a core."""
# Its offset, device and inode, and then its figures.
_FILE_MAPPING = re.compile(r"^\S+ \S{4} (\w+ \S+ [1-9]\d*) .*\n((?:[A-Z].*\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class Memory:
    """MiB, over a process and all below it."""

    resident: float
    """Each page counted once, as in a Pod's cgroup, and libraries in full even if other programs share them."""
    pss: float
    rss: float
    peak_rss: float

    def __str__(self) -> str:
        return f"PSS {self.pss:.0f} MiB, summed RSS {self.rss:.0f} MiB, at its peak {self.peak_rss:.0f}"


class Program:
    def __init__(self, log: Path, *command: str | Path, environment: Mapping[str, str] | None = None) -> None:
        variables = {**os.environ, **(environment or {})}
        with log.open("a") as file:
            self._process = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=ROOT, env=variables, start_new_session=True
            )

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def memory(self) -> Memory:
        total: Counter[str] = Counter()
        files: Counter[str] = Counter()
        for process in _family(self._process.pid):
            total.update(_kibibytes((process / "smaps_rollup").read_text()))
            total["Peak"] += _kibibytes((process / "status").read_text())["VmHWM"]
            for place, text in re.findall(_FILE_MAPPING, (process / "smaps").read_text()):
                sizes = _kibibytes(text)
                files[place] = max(files[place], sizes["Rss"] - sizes["Anonymous"])
        figures = total["Pss_Anon"] + files.total(), total["Pss"], total["Rss"], total["Peak"]
        return Memory(*(figure / 1024 for figure in figures))

    def threads(self) -> int:
        return sum(len(list((process / "task").iterdir())) for process in _family(self._process.pid))

    def wait_until_idle(self) -> None:
        """For the work that a change has left it, such as going through everything after a start."""

        def is_idle() -> bool:
            before = self.cpu_seconds()
            time.sleep(2)
            return self.cpu_seconds() - before < 2 * _IDLE

        wait_until(is_idle, "a program to come to rest", 300)

    def cpu_seconds(self) -> float:
        fields = [(process / "stat").read_text().rpartition(")")[2].split() for process in _family(self._process.pid)]
        return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def _kibibytes(text: str) -> dict[str, int]:
    return {name: int(size) for name, size in re.findall(r"^(\w+):\s+(\d+) kB", text, re.MULTILINE)}


def _family(pid: int) -> list[Path]:
    children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, check=False).stdout
    return [Path(f"/proc/{pid}"), *(each for child in children.split() for each in _family(int(child)))]
