"""Measure Holdfast on a local cluster: `python3 -m bench [PART...]`. Exits 1 if a figure misses what it must reach."""

import argparse
import importlib
import signal
from contextlib import ExitStack
from pathlib import Path

from hack import bootstrap, image_python
from hack.cluster import Cluster
from hack.host import exit_with, progress

# Each is a module with a `measure`. Those that leave the cluster as they found it come first.
PARTS = ("latency", "throughput", "denials", "jobs", "selections", "memory", "scaling", "rest", "soak", "teams")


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
    with ExitStack() as stack:
        cluster = Cluster(arguments.cluster) if arguments.cluster else stack.enter_context(Cluster("bench"))
        cluster.enter()
        for part in PARTS:
            if part in (arguments.parts or PARTS):
                progress(f"Measuring {part}")
                with Stage(cluster, arguments.effort, teams=part == "teams") as stage:
                    importlib.import_module(f"bench.{part}").measure(stage, report)
    print(report)
    if arguments.plot:
        plot.draw(report.latencies, arguments.plot)
    return 0 if report.passed else 1


if __name__ == "__main__":
    exit_with(main)
