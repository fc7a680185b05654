"""One client, one request at a time: every kind of admission in turn."""

from bench import manifests, peers
from bench.peers import FLOOR, OPA
from bench.report import Report
from bench.stage import Stage
from bench.timing import interleave

CEL = "Holdfast, CEL on the target"
LUA = "Holdfast, Lua on the target"
CACHED = "Holdfast, cached over 10,000 objects"
LIVE = "Holdfast, live over 10 objects"


def measure(stage: Stage, report: Report) -> None:
    holdfast = {
        CEL: stage.gate("cel", manifests.CEL_CHECK),
        LUA: stage.gate("lua", manifests.LUA_CHECK),
        CACHED: stage.selecting_gate(10_000, cached=True),
        LIVE: stage.selecting_gate(10),
    }
    others = {
        "no admission": peers.no_admission(stage),
        "ValidatingAdmissionPolicy": peers.admission_policy(stage),
        FLOOR: peers.floor(stage),
        "Go webhook behind Holdfast's matchConditions": peers.floor(stage, "conditions", conditions_of="cel"),
        OPA: peers.opa(stage),
        "kopf handler": peers.kopf_handler(stage),
    }
    rounds = stage.times(1500)
    timings = report.latencies = interleave(others | holdfast, rounds)
    stage.require_admits(["cel", "lua", "cached-10000", "live-10"], rounds)

    floor = timings[FLOOR]
    report.ratio("a CEL check on the target, p50 against OPA", timings[CEL].p50, timings[OPA].p50, 1.3, 1)
    report.ratio("a CEL check on the target, p50 against the floor", timings[CEL].p50, floor.p50, 1.4, 1.2)
    report.ratio("the same, p99", timings[CEL].p99, floor.p99, 1.6, 1.2)
    report.ratio("a Lua check on the target, p50", timings[LUA].p50, floor.p50, 1.5, 1.2)
    report.ratio("a live check over 10 objects, p50", timings[LIVE].p50, floor.p50, 2.2, 1.6)
    report.ratio("a cached check over 10,000 objects, p50", timings[CACHED].p50, floor.p50, 1.4, 1.2)
