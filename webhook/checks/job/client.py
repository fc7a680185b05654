"""Every call that touches a Job or its Pods. Reads are live, because a cache may not have a new Job yet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from webhook.api import names
from webhook.api.check import JobCheck, JobRef
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, JobRecord, Target
from webhook.checks.creating import MissingRightError
from webhook.checks.job import manifest, outcome, placement
from webhook.checks.job.excerpt import LOG_IS_GONE, TAIL_LIMIT_BYTES, read_excerpt
from webhook.checks.job.shape import why_nothing_runs
from webhook.kube import secrets
from webhook.kube.account import account_may, account_may_not
from webhook.kube.client import Client
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.identity import identity_of
from webhook.kube.informer import Informer
from webhook.kube.reader import missing_permission
from webhook.kube.resources import CLAIMS, CONFIG_MAPS, CRON_JOBS, EVENTS, JOBS, NAMESPACES, PODS, SECRETS, Resource
from webhook.kube.selection import require_home
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import Json, controller_of, dig, is_terminating, namespace_of, uid_of

_LOG_TIMEOUT = 5.0
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_POD_LOGS = replace(PODS, plural="pods/log")
UNREADABLE_LOG = "(the log could not be read: "
NEEDED = {JOBS: ("create", "get", "delete"), PODS: ("list",)}


class JobSource(Protocol):
    """The Jobs of one cluster."""

    @property
    def informers(self) -> Sequence[Informer[str]]: ...

    def of(self, policy: PolicyRef) -> "Jobs": ...


class JobClients:
    """The watches are Holdfast's own. They take nothing from a Job or a Pod but the name of the run to wake."""

    def __init__(self, client: Client, wake: Callable[[str], None]) -> None:
        self._client = client
        query = {"labelSelector": names.RUN_LABEL}
        self.informers = [Informer(client, resource, _run_of, query=query) for resource in (JOBS, PODS)]
        for informer in self.informers:
            informer.listen(lambda old, new: wake(new or old or ""))

    def of(self, policy: PolicyRef) -> "Jobs":
        identity = identity_of(policy)
        return Jobs(self._client.impersonating(identity), policy)


class Jobs:
    """For one policy. For a Gate, any method may raise MissingRightError."""

    is_remote = False

    def __init__(self, client: Client, policy: PolicyRef) -> None:
        self._client = client
        self._policy = policy
        self._home = policy.namespace

    def require_rights(self, namespace: str = "", *, logs: bool = False) -> None:
        """Raises MissingRightError if a Gate could not follow or stop the Job that it is about to start."""
        if not self._home:
            return
        needed = NEEDED | ({_POD_LOGS: ("get",)} if logs else {})
        for resource, verbs in needed.items():
            with self._needing(resource, verbs):
                missing = [verb for verb in verbs if not account_may(self._client, verb, resource, self._home)]
            if missing:
                raise MissingRightError(account_may_not(resource, self._home, missing))

    def default_namespace(self, target: Target) -> str:
        """No Job can be created in a namespace that is terminating. A Gate has no other."""
        if self._home:
            return self._home
        namespace = self._client.get(NAMESPACES, "", target.namespace) if target.namespace else None
        return target.namespace if namespace and not is_terminating(namespace) else names.JOBS_NAMESPACE

    def referenced_job(self, ref: JobRef) -> Json:
        """Raises EvaluationError if the reference is at fault."""
        resource = {"ConfigMap": CONFIG_MAPS, "Secret": SECRETS, "CronJob": CRON_JOBS}[ref.kind]
        source = f"{ref.kind} {ref.namespace}/{ref.name}"
        self._require_home(ref.namespace)
        try:
            with self._needing(resource, ["get"]):
                obj = self._client.get(resource, ref.namespace, ref.name)
        except ApiError as error:
            if error.forbidden:
                raise EvaluationError(missing_permission(resource, ref.namespace, ["get"], local=True)) from None
            raise
        if obj is None:
            raise EvaluationError(f"{source}, which jobRef names, does not exist")
        if resource is CRON_JOBS:
            job: Json = obj["spec"]["jobTemplate"]
        else:
            text = {key: value.encode() for key, value in dig(obj, "data", default={}).items()}
            job = manifest.job_in(secrets.decode(obj) if resource is SECRETS else text, source)
        if reason := why_nothing_runs(job["spec"]):
            raise EvaluationError(f"the Job in {source}: {reason}")
        return job

    def tied_to_run(self, job: Json, check: JobCheck) -> Json:
        """Adds what removes the Job if Holdfast never does. In this cluster, its owner reference is enough."""
        return job

    def belongs_to(self, job: Json, run: GateRun) -> bool:
        return bool(controller_of(job).get("uid") == run.metadata.uid)

    def claim_holder(self, namespace: str, pod_spec: Json) -> Json | None:
        """A Pod that is using one of this spec's ReadWriteOnce claims."""
        claims = placement.claims_of(pod_spec)
        with self._needing(CLAIMS, ["get"]):
            claims = {name for name in claims if placement.is_exclusive(self._client.get(CLAIMS, namespace, name))}
        if not claims:
            return None
        with self._needing(PODS):
            return placement.holder_of(claims, self._client.list(PODS, namespace, fields=_UNFINISHED))

    def create(self, job: Json, *, dry_run: bool = False) -> str:
        self._require_home(namespace_of(job))
        with self._needing(JOBS):
            return uid_of(self._client.create(JOBS, job, dry_run=dry_run, strict=True))

    def get(self, record: JobRecord) -> Json | None:
        self._require_home(record.namespace)
        with self._needing(JOBS):
            return self._client.get(JOBS, record.namespace, record.name)

    def pods(self, record: JobRecord) -> list[Json]:
        with self._needing(PODS):
            return self._client.list(PODS, record.namespace, labels=record.pod_selector)

    def last_warning(self, namespace: str, uid: str) -> str | None:
        """Quota, Pod Security and failed mounts are explained nowhere but in Events."""
        try:
            with self._needing(EVENTS, ["list"]):
                events = self._client.list(EVENTS, namespace, fields=f"involvedObject.uid={uid},type=Warning")
        except MissingRightError as error:
            return f"it has not started, and why cannot be told: {error}"
        newest = max(events, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "", default=None)
        return (newest and str(newest.get("message", "")).removeprefix("(combined from similar events): ")) or None

    def log(self, namespace: str, container: outcome.ContainerResult) -> str:
        """The end of the log, or why it cannot be read. An outcome does not wait for a kubelet."""
        query = {"container": container.container, "tailLines": outcome.MAX_LOG_LINES, "limitBytes": TAIL_LIMIT_BYTES}
        try:
            with self._needing(_POD_LOGS, ["get"]):
                log = self._client.text(PODS.path(namespace, container.pod, "log"), query, _LOG_TIMEOUT)
        except (ApiError, MissingRightError) as error:
            return f"{UNREADABLE_LOG}{error})"
        return f"{UNREADABLE_LOG}the node no longer has it)" if log.startswith(LOG_IS_GONE) else log

    def excerpt(self, namespace: str, container: outcome.ContainerResult) -> str | None:
        return read_excerpt(self._client, namespace, container)

    def delete(self, record: JobRecord) -> bool:
        """False if a webhook refuses to let a Gate's Job go. To other policies, that is a delete like any other."""
        try:
            with self._needing(JOBS):
                self._client.delete(JOBS, record.namespace, record.name, {"uid": record.uid})
        except ApiError as error:
            if self._home and (error.denying_webhook or error.forbidden):
                return False
            if not error.conflict:  # someone else's Job has the name now
                raise
        return True

    def _require_home(self, namespace: str) -> None:
        try:
            require_home(self._policy, namespace)
        except ReadError as error:
            raise MissingRightError(str(error)) from None

    @contextmanager
    def _needing(self, resource: Resource, verbs: Sequence[str] = ()) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if self._home and error.not_permitted:
                text = account_may_not(resource, self._home, verbs or NEEDED[resource], error)
                raise MissingRightError(text) from None
            raise


def refusal_text(error: ApiError, check: JobCheck, namespace: str) -> str:
    if error.not_permitted:
        rule = '{apiGroups: ["batch"], resources: ["jobs"], verbs: [create, get, list, watch, delete]}'
        return f"Holdfast may not create Jobs in namespace {namespace}. Grant the rule {rule} to {names.CONTROLLER}"
    reason = str(error)
    if check.job_ref and check.job_ref.kind == "Secret" and not error.not_found:
        # The API server quotes what it objects to.
        reason = f"{error.reason} {', '.join(error.invalid_fields)} (no more is shown: it is from a Secret)"
    return f"its Job was refused in namespace {namespace}: {reason}"


def _run_of(obj: Json, _: object) -> str:
    return str(obj["metadata"]["labels"][names.RUN_LABEL])
