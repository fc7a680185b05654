"""Break an installed Holdfast under load, and print what that cost: `python3 -m hack.faults [FAULT...]`."""

import argparse
import os
from contextlib import ExitStack

from hack import bootstrap, image
from hack.cluster import Cluster
from hack.host import exit_with, progress


def main() -> int:
    bootstrap.activate("hack.faults")
    from hack.faults.catalog import CONTROL, FAULTS, upgrade_to
    from hack.faults.installation import Installation
    from hack.faults.measure import HEADER, measure
    from hack.faults.release import of_commit
    from hack.faults.scene import Scene

    known = FAULTS | {"control": CONTROL}
    parser = argparse.ArgumentParser(prog="python3 -m hack.faults", description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--cluster", metavar="NAME", help="a local cluster that is up, instead of a new one")
    parser.add_argument("--upgrade-from", metavar="COMMIT", help="install that commit, and begin by upgrading it")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.faults) - known.keys()):
        parser.error(f"{unknown[0]} is not one of: {', '.join(known)}")

    built, problems, remarks = image.build(), [], []
    faults = {name: known[name] for name in arguments.faults or known}
    with ExitStack() as stack:
        earlier = stack.enter_context(of_commit(arguments.upgrade_from)) if arguments.upgrade_from else None
        cluster = (
            Cluster(arguments.cluster) if arguments.cluster else stack.enter_context(Cluster(f"faults-{os.getpid()}"))
        )
        cluster.enter()
        progress(f"Installing {built}")
        cluster.load(built.archive)
        installation = Installation(cluster, built.repository, built.tag)
        if earlier:
            cluster.load(earlier.image.archive)
            installation.use(earlier.chart, earlier.image.repository, earlier.image.tag)
            faults = {"upgrade-from": upgrade_to(built, arguments.upgrade_from)} | faults
        installation.install({})
        scene = stack.enter_context(Scene(installation))
        print(HEADER)
        for name, fault in faults.items():
            measured = measure(scene, fault)
            print(measured.row, flush=True)
            remarks += [f"- {measured.fault.title}: {measured.remark}."] if measured.remark else []
            if measured.fault is not CONTROL:
                problems += [f"FAILED {name}: {problem}" for problem in measured.problems]
            elif not all(measured.counts.faults):
                problems.append("FAILED control: one of the counts stayed at zero")
    print("", *remarks, *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    exit_with(main)
