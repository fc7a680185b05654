"""The faults. Each returns once its cause is gone, perhaps with a remark for the table."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from hack.faults.burst import burst
from hack.faults.installation import CHART, HOME, Installation, wait
from hack.faults.load import Load, send
from hack.faults.scene import NAMESPACE, Scene, config_map, policy
from hack.host import SetupError
from hack.image import Image
from webhook.api import names
from webhook.controller.policies.configuration import configuration_name
from webhook.kube.lease import SAFE_FOR
from webhook.kube.resources import CONFIG_MAPS, LEASES, POLICIES, RUNS, SECRETS, WEBHOOK_CONFIGURATIONS, Resource
from webhook.meta.objects import Json, dig, name_of

OWN_SECRET = {"tls": {"mode": "secret"}}
_BINDINGS = Resource("rbac.authorization.k8s.io", "v1", "clusterrolebindings", "ClusterRoleBinding", False)
# Longer than any of Holdfast's watches lasts.
_SILENCE = 30

Injection = Callable[[Scene, Load], str | None]


@dataclass(frozen=True)
class Fault:
    title: str
    inject: Injection
    seamless: bool = False
    """No request may fail."""
    opens_gate: bool = False
    """Kubernetes calls no webhook while it lasts, so only admits after it are Holdfast's fault."""
    values: Json = field(default_factory=dict)


def _nothing(scene: Scene, load: Load) -> None:
    _let_requests_pass(load)


def _restart(scene: Scene, load: Load) -> None:
    scene.installation.kubectl("rollout", "restart", "deployment", "-n", HOME)
    scene.installation.wait_until_well()


def _upgrade(scene: Scene, load: Load) -> None:
    site = scene.installation
    site.install((site.values or {}) | {"pods": {"annotations": {"upgrade": secrets.token_hex(4)}}})


def upgrade_to(built: Image, commit: str) -> Fault:
    """For an installation of an earlier commit."""

    def inject(scene: Scene, load: Load) -> None:
        scene.installation.use(CHART, built.repository, built.tag)
        _upgrade(scene, load)

    return Fault(f"`helm upgrade` from {commit}", inject, seamless=True)


def _rotate(site: Installation, name: str) -> None:
    before = site.secret(name)
    site.api.patch(SECRETS, HOME, name, {"metadata": {"annotations": {names.ROTATE_ANNOTATION: "now"}}})
    wait(lambda: not set(site.secret(name).values()) <= set(before.values()), f"Secret {name} to be rotated")


def _reconnect(site: Installation, load: Load) -> None:
    """The API server keeps its connections, so only a new one shows that it trusts the new certificate."""
    wait(site.serves_its_secret, "every replica to serve the new certificate")
    _rotate(site, names.TOKEN_SECRET)  # a new path makes the API server open new connections
    _let_requests_pass(load)


def _rotate_ca(scene: Scene, load: Load) -> None:
    _rotate(scene.installation, names.TLS_SECRET)
    _reconnect(scene.installation, load)


def _rotate_own_ca(scene: Scene, load: Load) -> None:
    scene.installation.issue_certificate(f"ca-{secrets.token_hex(4)}")
    _reconnect(scene.installation, load)


def _rotate_leaf(scene: Scene, load: Load) -> None:
    site = scene.installation
    for _ in range(2):  # the first may change the CA too
        site.issue_certificate("lasting-ca")
        wait(site.serves_its_secret, "every replica to serve the new certificate")
    _reconnect(site, load)


def _rotate_token(scene: Scene, load: Load) -> None:
    _rotate(scene.installation, names.TOKEN_SECRET)
    wait(lambda: "previous" not in scene.installation.secret(names.TOKEN_SECRET), "the old token to be retired")


def _kill(site: Installation, pod: Json, component: str) -> None:
    def restarts(seen: Json) -> int:
        return int(seen["status"]["containerStatuses"][0]["restartCount"])

    site.signal("KILL", next(iter(site.processes(pod))))
    wait(
        lambda: any(name_of(seen) == name_of(pod) and restarts(seen) > restarts(pod) for seen in site.pods(component)),
        "the kubelet to notice",
    )


def _kill_webhook(scene: Scene, load: Load) -> None:
    site = scene.installation
    wait(lambda: site.metric("webhook", "holdfast_held_requests"), "a held request")
    _kill(site, max(site.pods("webhook"), key=site.held_by), "webhook")


def _kill_lua(scene: Scene, load: Load) -> None:
    site = scene.installation
    found = [pid for pod in site.pods("webhook") for pid, line in site.processes(pod).items() if "sandbox" in line]
    if not found:
        raise SetupError("there is no Lua worker to kill")
    site.signal("KILL", *found)


def _kill_leader(scene: Scene, load: Load) -> None:
    _kill(scene.installation, scene.installation.leader(), "controller")


def _lose_leader(scene: Scene, load: Load) -> None:
    """As when its node is cut off: it neither releases the Lease nor comes back in time."""
    site = scene.installation

    def lease_time(field: str) -> datetime:
        return datetime.fromisoformat(dig(site.api.get(LEASES, HOME, names.CONTROLLER), "spec", field))

    pids = site.processes(site.leader())
    site.signal("STOP", *pids)
    try:
        renewed_at = lease_time("renewTime")
        site.api.delete(LEASES, HOME, names.CONTROLLER)
        wait(lambda: site.api.get(LEASES, HOME, names.CONTROLLER), "the standby to lead")
        if (lease_time("acquireTime") - renewed_at).total_seconds() < SAFE_FOR:
            raise SetupError("the standby began to lead while the leader could still act")
    finally:
        site.signal("CONT", *pids)


def _restart_apiserver(scene: Scene, load: Load) -> None:
    scene.installation.cluster.restart_apiserver()


def _expire_watches(scene: Scene, load: Load) -> None:
    """Frozen, the Pods miss the end of each watch, and a restart makes the API server forget where they were."""
    site = scene.installation
    pids = [pid for pod in site.pods("webhook") + site.pods("controller") for pid in site.processes(pod)]
    site.signal("STOP", *pids)
    try:
        time.sleep(_SILENCE)
        site.cluster.restart_apiserver()
    finally:
        site.signal("CONT", *pids)


def _silence_watches(scene: Scene, load: Load) -> None:
    """Drops every packet of the Pods' open connections to the API server, as a load balancer can. New ones work."""
    site, sandbox = scene.installation, scene.installation.cluster.sandbox
    addresses = {pod["status"]["podIP"] for pod in site.pods("webhook") + site.pods("controller")}
    listing = sandbox.run("ss", "-Htn", "state", "established", f"sport = :{site.cluster.apiserver.address.port}")
    peers = [line.split()[-1].replace("[::ffff:", "").replace("]", "").split(":") for line in listing.splitlines()]
    dead = ", ".join(f"{peer[0]} . {peer[1]}" for peer in peers if peer[0] in addresses)
    rules = f"""
        table ip silence {{
            chain incoming {{ type filter hook input priority 0; ip saddr . tcp sport {{ {dead} }} drop; }}
            chain outgoing {{ type filter hook output priority 0; ip daddr . tcp dport {{ {dead} }} drop; }}
        }}
    """
    sandbox.run("nft", "-f", "-", stdin=rules)
    try:
        site.apply(policy("late", preDeployChecks=[{"name": "never", "require": [{"rule": "false"}]}]))
        site.wait_until_well()
        load.wait_until_right(time.monotonic())
    finally:
        sandbox.run("nft", "delete", "table", "ip", "silence")
        site.api.delete(POLICIES, "", "late")


def _revoke_permission(scene: Scene, load: Load) -> None:
    api = scene.installation.api
    subjects = dig(api.get(_BINDINGS, "", "holdfast-checks"), "subjects")
    api.patch(_BINDINGS, "", "holdfast-checks", {"subjects": []})
    try:
        wait(lambda: dig(api.get(POLICIES, "", "instant"), "status", "failedClusters"), "status.failedClusters")
    finally:
        api.patch(_BINDINGS, "", "holdfast-checks", {"subjects": subjects})


def _delete_configuration(scene: Scene, load: Load) -> str:
    api, name, started = scene.installation.api, configuration_name("instant"), time.monotonic()
    api.delete(WEBHOOK_CONFIGURATIONS, "", name)
    probe = config_map("probe", "instant", ok="no")
    wait(lambda: _is_refused(scene, probe), "the gate to shut", interval=0.005)
    return f"The gate was open for {(time.monotonic() - started) * 1000:.0f} ms"


def _delete_secrets(scene: Scene, load: Load) -> None:
    site = scene.installation
    for name in (names.TLS_SECRET, names.TOKEN_SECRET):
        site.api.delete(SECRETS, HOME, name)
    wait(lambda: site.secret(names.TOKEN_SECRET), "a new token Secret")
    _reconnect(site, load)


def _stop_prometheus(scene: Scene, load: Load) -> None:
    scene.stop_prometheus()
    _let_requests_pass(load)
    scene.start_prometheus()


def _cold_start(scene: Scene, load: Load) -> None:
    site, never = scene.installation, {"name": "never", "require": [{"rule": "false"}]}
    site.apply(policy("pods", match={"resources": [{"kind": "Pod"}]}, preDeployChecks=[never], preDeleteChecks=[never]))
    site.wait_until_well()
    first = [next(iter(site.processes(pod))) for pod in site.pods("webhook") + site.pods("controller")]
    site.cluster.apiserver.stop()
    site.signal("KILL", *first)
    site.cluster.apiserver.start()
    # As after the loss of every node, each Pod has to be created anew.
    site.kubectl("delete", "pods", "-n", HOME, "--all", "--force", "--grace-period=0")


def _remove_pods(scene: Scene, load: Load) -> None:
    scene.installation.scale(0, "webhook", "controller")
    _let_requests_pass(load)
    scene.installation.scale(2, "webhook", "controller")


def _sabotage(scene: Scene, load: Load) -> None:
    site = scene.installation
    held = max(
        (run for run in site.api.list(RUNS) if run["spec"]["target"]["name"] == load.held),
        key=lambda run: int(run["spec"]["attempt"]),
    )
    site.api.patch(RUNS, "", name_of(held), {"spec": {"revoked": True}})
    wait(lambda: scene.jobs.calls[load.held] > 1, "a second Job")
    scene.stop_prometheus()
    _let_requests_pass(load)
    scene.start_prometheus()
    with site.gates_lifted():
        _let_requests_pass(load)


def _let_requests_pass(load: Load) -> None:
    enough = load.counts.requests + 20
    wait(lambda: load.counts.requests >= enough, "requests to be answered")


def _is_refused(scene: Scene, obj: Json) -> bool:
    return send(scene.user, "POST", f"{CONFIG_MAPS.path(NAMESPACE)}?dryRun=All", obj) is not None


FAULTS = {
    "none": Fault("No fault", _nothing, seamless=True),
    "restart": Fault("Rolling restart", _restart, seamless=True),
    "upgrade": Fault("`helm upgrade`", _upgrade, seamless=True),
    "ca": Fault("Certificate and CA rotation, built in", _rotate_ca, seamless=True),
    "token": Fault("Token rotation", _rotate_token, seamless=True),
    "burst": Fault("200 concurrent gated deletes", burst, seamless=True),
    "kill-webhook": Fault("SIGKILL of a webhook Pod", _kill_webhook),
    "kill-lua": Fault("SIGKILL of every Lua worker", _kill_lua),
    "kill-leader": Fault("SIGKILL of the leader", _kill_leader),
    "frozen-leader": Fault("Leader frozen and its Lease deleted", _lose_leader),
    "apiserver": Fault("API server restart", _restart_apiserver),
    "expired-watch": Fault("Expired watches", _expire_watches),
    "dead-watch": Fault("Silently dead watches", _silence_watches),
    "permission": Fault("Checks' permissions revoked", _revoke_permission),
    "configuration": Fault("Webhook configuration deleted", _delete_configuration, opens_gate=True),
    "secrets": Fault("Certificate and token Secrets deleted", _delete_secrets),
    "prometheus": Fault("Prometheus down", _stop_prometheus),
    "no-pods": Fault("Every Holdfast Pod gone", _remove_pods),
    "cold-start": Fault("Cold start, with every Pod gated", _cold_start),
    "own-leaf": Fault("Leaf rotation, own Secret", _rotate_leaf, seamless=True, values=OWN_SECRET),
    "own-ca": Fault("CA rotation, own Secret", _rotate_own_ca, seamless=True, values=OWN_SECRET),
}
CONTROL = Fault("Control: a run revoked, Prometheus stopped, the gates lifted", _sabotage)
"""A control, whose counts must not be zero. It shows that the suite can detect a failure."""
