"""One request that many policies deny. The API server calls the webhook of each, and each gives the whole answer."""

from bench import manifests
from bench.report import Figure, Report
from bench.stage import Stage, policy_spec
from bench.timing import Action, interleave
from hack.host import SetupError, wait_until

FEW, MANY = 5, 50
_STOCK = 10


def measure(stage: Stage, report: Report) -> None:
    stage.stock(_STOCK)
    stage.mark_stock(_STOCK, "no")
    actions = {str(count): _denied_by(stage, count) for count in (FEW, MANY)}
    rounds = stage.times(30)
    few, many = (timings.p50 for timings in interleave(actions, rounds).values())
    few_cpu, many_cpu = (_cpu_milliseconds(stage, action, rounds) for action in actions.values())
    detail = f"{many:,.0f} ms against {few:,.0f}; the webhook's CPU {many_cpu:,.0f} ms against {few_cpu:,.0f}"
    report.add(Figure(f"a denial by {MANY} policies, against one by {FEW}", many / few, 12, 5, detail))


def _denied_by(stage: Stage, count: int) -> Action:
    """Each policy has a rule of its own, on objects that it reads live."""
    namespace = stage.namespace(f"denied-by-{count}")
    rules = {f"{namespace}-{at}": f"resource.metadata.labels.ready in ['yes', '{at}']" for at in range(count)}
    checks = {name: manifests.selecting_check(_STOCK, rule=rule) for name, rule in rules.items()}
    stage.enforce({name: policy_spec([namespace], preDeployChecks=[check]) for name, check in checks.items()})
    deployment = manifests.deployment(namespace)

    def is_denied() -> bool:
        return manifests.NOT_READY in stage.user.refusal(deployment)

    def deploy() -> None:
        if not is_denied():
            raise SetupError(f"a deploy that {count} policies refuse was not denied by their rules")

    wait_until(is_denied, f"{count} policies to deny")
    return deploy


def _cpu_milliseconds(stage: Stage, action: Action, rounds: int) -> float:
    before = stage.webhook.cpu_seconds()
    for _ in range(rounds):
        action()
    return (stage.webhook.cpu_seconds() - before) * 1000 / rounds
