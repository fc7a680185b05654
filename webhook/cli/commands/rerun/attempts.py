"""Revokes a run's newest attempt, so that its checks run again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webhook.admission.suggestions import as_arguments
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Phase
from webhook.cli import json_output, targets
from webhook.cli.describe import title
from webhook.cli.policies import compile_policy
from webhook.cli.releases import is_run_of, memberships
from webhook.cli.session import CommandError, Session
from webhook.cli.terminal import COMMAND, Command, Line, line
from webhook.kube.errors import ApiError, KindNotServed
from webhook.kube.resources import RUNS
from webhook.meta.clock import system_clock
from webhook.meta.objects import Json, is_terminating, uid_of
from webhook.policy.compiled import Policy
from webhook.policy.store import resource_of
from webhook.runs.reruns import next_attempt, with_heirs


@dataclass(frozen=True, slots=True)
class Rerun:
    revoked: GateRun
    created: str | None = None
    """The next attempt, if this command had to create it."""

    def to_json(self) -> Json:
        return {"revoked": json_output.of_run(self.revoked), "created": self.created}

    def lines(self, command: Command) -> Iterator[Line]:
        run, spec = self.revoked, self.revoked.spec
        stopped = "" if run.status.result.final else " It was still running, and is being stopped."
        place = spec.target.namespace or "the cluster"
        what = f"release {spec.release.name} in {place}" if spec.release else spec.target
        yield line(f"Revoked run {run.name} ({title(what, spec.phase, spec.policy)}).{stopped}")
        if spec.phase.gates:
            yield line(f"Repeat the {'delete' if spec.phase.deletes else 'deploy'}, and its checks will run again.")
        else:
            how = command("holdfast", "wait", *as_arguments(spec.target))
            yield line("Its checks will now run again. For the result: ", (how, COMMAND))


def choose(session: Session, words: Sequence[str]) -> list[GateRun]:
    named = targets.run_or_object(session, words)
    if isinstance(named, str):
        run = targets.read_run(session, named)
        labels = ",".join(f"{key}={value}" for key, value in run.policy.labels.items())
        return with_heirs(run, session.runs(run.spec.target.own_namespace, labels))
    if chosen := worth_repeating(_runs_of(session, named)):
        return chosen
    hint = ". For a release's run, give the run's name" if session.reads_results else ""
    raise CommandError(f"{named} has no runs. A check that takes no time is judged anew at each request{hint}")


def _runs_of(session: Session, named: targets.NamedObject) -> list[GateRun]:
    runs = session.runs(named.own_namespace)
    with_releases = {run.policy for run in runs if run.spec.release and run.policy.namespace in ("", named.namespace)}
    readable = sorted(ref for ref in with_releases if ref.namespace or not session.reads_results)
    policies = filter(None, (_read_policy(session, ref) for ref in readable))
    # Only a release that it is known to be in, or this could discard another release's backup.
    known = [membership for membership in memberships(session, named, policies) if membership.release]
    return [run for run in runs if is_run_of(run, named, known)]


def worth_repeating(runs: Sequence[GateRun]) -> list[GateRun]:
    """Each policy's newest run if it failed, so that another policy's good backup is kept. If none did, the newest."""
    runs = [run for run in runs if run.spec.checks]
    newest = {run.subject: run for run in runs}
    return [run for run in newest.values() if run.status.result.failed] or runs[-1:]


def rerun(session: Session, runs: Sequence[GateRun]) -> list[Rerun]:
    """Nothing is changed unless every run can be repeated."""
    policies = [_policy_of(session, run) for run in runs]
    for run, policy in zip(runs, policies, strict=True):
        if run.spec.phase is Phase.POST_DEPLOY:
            _refuse_if_replaced(session, run, policy)
    return [_repeat(session, run, policy) for run, policy in zip(runs, policies, strict=True)]


def _repeat(session: Session, run: GateRun, policy: Policy) -> Rerun:
    created = None
    if run.spec.phase is Phase.POST_DELETE:
        # No request will start the next attempt. It is created first, so that `wait` always finds one.
        if (attempt := next_attempt(run, policy, system_clock())) is None:
            raise CommandError(f"policy {policy.ref} no longer has any check of run {run.name}")
        created = _create(session, attempt)
    revoked = session.client.patch(RUNS, "", run.name, {"spec": {"revoked": True}})
    return Rerun(GateRun.model_validate(revoked), created)


def _create(session: Session, run: GateRun) -> str:
    try:
        session.client.create(RUNS, run.to_manifest())
    except ApiError as error:
        if error.forbidden:
            raise CommandError(
                "to repeat checks after a delete you must be allowed to create gateruns. Ask an admin"
            ) from None
        if not error.conflict:  # someone else has just done the same
            raise
    return run.name


def _read_policy(session: Session, ref: PolicyRef) -> Json | None:
    return session.client.get(resource_of(ref), ref.namespace, ref.name)


def _policy_of(session: Session, run: GateRun) -> Policy:
    obj = _read_policy(session, run.policy)
    if obj is None or uid_of(obj) != run.spec.policy_uid:
        raise CommandError(f"run {run.name} cannot be repeated: its policy {run.spec.policy} has been deleted")
    return compile_policy(session, obj)


def _refuse_if_replaced(session: Session, run: GateRun, policy: Policy) -> None:
    """Revoking it would start nothing, and a rollback to that revision would no longer be recognised."""
    target, obj = run.spec.target, None
    try:
        resource = session.discovery.find(target.group, target.kind, policy.scope.version((target.group, target.kind)))
        obj = session.client.get(resource, target.namespace, target.name)
    except KindNotServed:
        pass
    except ApiError as error:
        if error.forbidden:  # the right to rerun does not depend on the right to read the target
            return
        raise
    if obj is None or uid_of(obj) != target.uid or is_terminating(obj):
        raise CommandError(f"run {run.name} cannot be repeated: its {target} has been deleted")
    if policy.revisions.of_rollout(obj) != run.spec.revision:
        how = session.command("holdfast", "status", *as_arguments(target))
        raise CommandError(f"run {run.name} is of an earlier revision of {target}. For the latest: {how}")
