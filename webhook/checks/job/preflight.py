"""Whether a check's Job could be created, told by a dry run."""

from collections.abc import Callable, Iterator

from webhook.api import names
from webhook.api.check import JobCheck
from webhook.api.reference import PolicyRef
from webhook.checks.check import Fault, Probe
from webhook.checks.creating import MissingRightError
from webhook.checks.fleet.template import CLUSTER, in_cluster
from webhook.checks.job import manifest
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.job.client import Jobs, JobSource, refusal_text
from webhook.kube.errors import ApiError
from webhook.kube.selection import IN_CLUSTER
from webhook.languages.cel import FieldPath
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import Json, namespace_of


class JobPreflight:
    def __init__(self, jobs: JobSource, wake: Callable[[PolicyRef], None]) -> None:
        self._jobs = jobs
        self._wake = wake
        self._refused: dict[tuple[PolicyRef, str], tuple[str, dict[str, Json]]] = {}
        """By policy and check: the check's digest, and its last Job that was refused in each namespace."""

    def note_refusal(self, policy: PolicyRef, check: CompiledJobCheck, job: Json) -> None:
        """A Job that depends on its target can be tried only once a real one has been refused."""
        self._refused[policy, check.name] = check.digest, self._refused_jobs(policy, check) | {namespace_of(job): job}
        self._wake(policy)

    def faults(self, check: CompiledJobCheck, probe: Probe) -> Iterator[Fault]:
        client = self._jobs.of(probe.policy)
        if fault := _why_unstartable(client, check, probe):
            yield IN_CLUSTER, fault
        jobs = self._refused_jobs(probe.policy, check)
        for namespace, job in list(jobs.items()):
            if fault := _refusal(client, check.template.check, job, namespace, may_be_absent=True):
                yield IN_CLUSTER, fault
            else:
                del jobs[namespace]

    def _refused_jobs(self, policy: PolicyRef, check: CompiledJobCheck) -> dict[str, Json]:
        digest, jobs = self._refused.get((policy, check.name), ("", {}))
        return jobs if digest == check.digest else {}


def _why_unstartable(jobs: Jobs, check: CompiledJobCheck, probe: Probe) -> str | None:
    source, template = check.template.check, check.template
    variables = in_cluster({"target": {}}, probe.cluster)
    try:
        jobs.require_rights(template.namespace.literal or probe.namespaces[0], logs=True)
        ref = template.fill_ref(variables) if _needs_no_target(template.ref_reads) else None
        referenced = jobs.referenced_job(ref) if ref else None
        if not (probe.thorough and _needs_no_target(template.reads)):
            return None
        filled = template.fill(variables)
        job = manifest.with_defaults(source, filled, referenced=referenced, seconds=source.timeout.total_seconds())
    except EvaluationError as error:
        return str(error)
    namespace = filled.namespace or probe.namespaces[0] or names.JOBS_NAMESPACE
    # A target's namespace exists by the time of its request, but nothing makes one of that name in another cluster.
    may_be_absent = not (filled.namespace or (jobs.is_remote and probe.namespaces[0]))
    return _refusal(jobs, source, job, namespace, may_be_absent=may_be_absent)


def _needs_no_target(reads: frozenset[FieldPath]) -> bool:
    return all(path[0] == CLUSTER for path in reads)


def _refusal(jobs: Jobs, check: JobCheck, job: Json, namespace: str, *, may_be_absent: bool) -> str | None:
    metadata = job["metadata"] | {"namespace": namespace, "name": "holdfast-preflight", "ownerReferences": []}
    try:
        jobs.create(job | {"metadata": metadata}, dry_run=True)
    except MissingRightError as error:
        return str(error)
    except ApiError as error:
        if error.no_answer:
            raise
        absent = may_be_absent and (error.not_found or error.namespace_terminating)
        # A real Job gets past its own policy, and a GatePolicy's past every other, because its run vouches for it.
        own_gate = (error.denying_webhook or "").endswith(f".{names.GROUP}")
        if not (error.conflict or absent or own_gate):
            return refusal_text(error, check, namespace)
    return None
