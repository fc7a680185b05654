"""Measure Holdfast on a local cluster: `python3 -m bench [PART...]`. Exits 1 if a figure misses what it must reach."""

import argparse
import importlib
import signal
from contextlib import nullcontext
from pathlib import Path

from hack import bootstrap, image_python
from hack.cluster import Cluster
from hack.host import exit_with, progress

# Each is a module with a `measure`. In each group, those that leave the cluster as they found it come first.
_WITHOUT_PODS = (
    "latency",
    "throughput",
    "denials",
    "selections",
    "scan",
    "check",
    "fleets",
    "memory",
    "namespaces",
    "policies",
    "soak",
    "teams",
    "stored_runs",
)
_WITH_PODS = ("jobs", "releases", "rest", "isolation", "scaling")
PARTS = (*_WITHOUT_PODS, *_WITH_PODS)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--effort", type=float, default=1, help="multiplies every sample count and duration")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the latencies, as SVG or PNG")
    parser.add_argument("--cluster", metavar="NAME", help="use a local cluster that is up, and keep its objects")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if arguments.effort <= 0:
        parser.error("--effort must be above 0")
    if arguments.plot and arguments.parts and "latency" not in arguments.parts:
        parser.error("--plot needs the part latency")
    return arguments


def main() -> int:
    arguments = parse()
    # The figures are for the image. Another build of Python can be a fifth slower.
    venv = image_python.install()
    bootstrap.install_extra("bench", venv)
    bootstrap.enter(venv, "bench")
    from bench import plot
    from bench.report import Report
    from bench.stage import Stage

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what it has started is stopped too
    report = Report()
    # A node uses the processor even when it is idle, so only the parts that run Pods get one.
    for node, group in ((False, _WITHOUT_PODS), (True, _WITH_PODS)):
        if not (parts := [part for part in group if part in (arguments.parts or PARTS)]):
            continue
        with nullcontext(Cluster(arguments.cluster)) if arguments.cluster else Cluster("bench", node=node) as cluster:
            cluster.enter()
            for part in parts:
                progress(f"Measuring {part}")
                with Stage(cluster, arguments.effort, teams=part == "teams") as stage:
                    importlib.import_module(f"bench.{part}").measure(stage, report)
    print(report)
    if arguments.plot:
        plot.draw(report.latencies, arguments.plot)
    return 0 if report.passed else 1


if __name__ == "__main__":
    exit_with(main)
