"""Reading a Snapshot from the cluster: once, or again and again from watches."""

from collections.abc import Callable, Sequence

from webhook.api.reference import PolicyRef
from webhook.api.run import JobRecord
from webhook.checks.job.outcome import deciding_container, plain_log
from webhook.cli import targets
from webhook.cli.commands.status.snapshot import Focus, Snapshot, narrow
from webhook.cli.commands.status.sources import Found, Sources
from webhook.cli.policies import list_gates, list_policies, name_in_commands
from webhook.cli.releases import memberships
from webhook.cli.session import CommandError, Session, nearest
from webhook.controller.policies.disable import DISABLED, is_disabled
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import PODS
from webhook.meta.clock import system_clock

MAX_LIVE_LOGS = 5
_LOG_QUERY = {"tailLines": 50, "limitBytes": 256 * 1024}
_LOG_TIMEOUT = 3.0


def choose_focus(session: Session, words: Sequence[str], *, all_namespaces: bool) -> Focus:
    namespace = session.target_namespace() if session.reads_results else session.namespace
    namespace = None if all_namespaces else namespace
    if not words:
        return Focus(namespace)
    if targets.is_bare_name(words):
        if targets.RUN_NAME.fullmatch(words[0]):
            return _focus_on_run(session, words[0])
        return _focus_on_policy(session, words[0], namespace)
    if gate := _gate_named(session, words):
        return Focus(gate.namespace, policy=str(gate))
    target = targets.resolve(session, words, any_namespace=all_namespaces)
    if target.is_run:
        return _focus_on_run(session, target.name)
    if target.is_own("GatePolicy"):
        return _focus_on_policy(session, target.name, namespace)
    if target.is_own("Gate"):
        return _focus_on_policy(session, str(PolicyRef(target.name, session.target_namespace())), namespace)
    runs = session.runs(target.own_namespace) if session.reads_results else ()
    policies = list_policies(session, target.own_namespace)
    return Focus(target=target, memberships=memberships(session, target, policies, runs))


def _gate_named(session: Session, words: Sequence[str]) -> PolicyRef | None:
    """NAMESPACE/NAME looks like KIND/NAME. If a namespace has a kind's name, the kind is meant."""
    first, name = targets.split(words)
    if len(words) > 1 or session.discovery.resolve(first):
        return None
    known = [name_in_commands(gate) for gate in list_gates(session, first)]
    if known and words[0] not in known:
        raise CommandError(f"there is no Gate {words[0]!r}{nearest(words[0], known)}")
    return PolicyRef(name, first) if known else None


def _focus_on_run(session: Session, name: str) -> Focus:
    run = targets.read_run(session, name)
    return Focus(run.spec.target.own_namespace if session.reads_results else None, run=run.name)


def _focus_on_policy(session: Session, name: str, namespace: str | None) -> Focus:
    if session.reads_results:
        found = Sources(session, namespace).read()
        named = (*map(name_in_commands, found.policies), *(run.spec.policy for run in found.runs))
        known = sorted({*named, *(policy for policy, _ in found.failures)})
    else:
        known = [name_in_commands(policy) for policy in list_policies(session)]
    if name not in known:
        what = f"no policy {name!r} in any result or Event" if session.reads_results else f"no policy {name!r}"
        raise CommandError(f"there is {what} (for an object, write KIND/NAME){nearest(name, known)}")
    return Focus(namespace, policy=name)


def read_snapshot(session: Session, focus: Focus) -> Snapshot:
    snapshot = _narrowed(session, focus, Sources(session, focus.own_namespace).read())
    return _complete(session, snapshot, with_logs=focus.detailed)


def follow_snapshots(session: Session, focus: Focus) -> Callable[[], Snapshot]:
    """Runs can be many and large, so they are watched, and not listed for each frame."""
    watched = Sources(session, focus.own_namespace).watch()
    finished = {run.name for run in watched().runs if run.status.result.final}

    def current() -> Snapshot:
        nonlocal finished
        found = watched()
        snapshot = _narrowed(session, focus, found)
        final = [run for run in found.runs if run.status.result.final]
        reported = finished | {run.name for run in snapshot.runs}
        snapshot.ended = [run for run in final if run.name not in reported and focus.covers(run)]
        snapshot.stale = found.stale
        finished = {run.name for run in final}
        try:
            return _complete(session, snapshot, with_logs=True)
        except ApiError:
            snapshot.stale = True
            return snapshot

    return current


def _narrowed(session: Session, focus: Focus, found: Found) -> Snapshot:
    snapshot = narrow(
        focus,
        found.policies,
        runs=found.runs,
        waivers=found.waivers,
        now=system_clock(),
        other_failures=found.failures,
        system_namespace=session.system_namespace,
    )
    snapshot.for_team = session.reads_results
    return snapshot


def _complete(session: Session, snapshot: Snapshot, *, with_logs: bool) -> Snapshot:
    snapshot.disabled = _is_disabled(session.client, snapshot)
    snapshot.controller_running = session.controller_running(snapshot.now)
    running = [
        ((run.name, check.name), check.job)
        for run in snapshot.runs
        for check in run.status.checks
        if with_logs and check.active and check.job and check.job.uid and not check.result.final
    ]
    for key, job in running[:MAX_LIVE_LOGS]:
        try:
            snapshot.logs[key] = _read_log(session.client, job)
        except ApiError as error:
            if error.forbidden:  # otherwise the Pod is starting or going, which the check's message tells
                snapshot.unreadable_logs[key] = f"you may not read Pods' logs in namespace {job.namespace}"
    return snapshot


def _is_disabled(client: Client, snapshot: Snapshot) -> bool | None:
    try:
        return is_disabled(client)
    except ApiError as error:
        if not error.forbidden:
            raise
        if snapshot.for_team and not snapshot.policies:
            return None
        return any(policy.reason == DISABLED[0] for policy in snapshot.policies)


def _read_log(client: Client, job: JobRecord) -> str:
    pods = client.list(PODS, job.namespace, labels=job.pod_selector)
    if (source := deciding_container(pods, passed=False)) is None:
        return ""
    query = {"container": source.container, **_LOG_QUERY}
    log = client.text(PODS.path(job.namespace, source.pod, "log"), query, _LOG_TIMEOUT)
    return plain_log(log)
