"""A `jobCheck`, filled in for one target. The controller turns that into a Job."""

from dataclasses import dataclass
from datetime import timedelta

from webhook.api.check import JobCheck, JobRef
from webhook.checks import creating
from webhook.checks.context import Variables
from webhook.checks.job import from_target
from webhook.checks.job.shape import why_not_a_pod_spec, why_nothing_runs
from webhook.checks.location import Location
from webhook.checks.redaction import redact
from webhook.checks.shape import check_duration, refuse_templates
from webhook.languages.cel import Template, TreeTemplate
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import Json, dig, own_namespace

_METADATA_FIELDS = ("labels", "annotations", "podLabels", "podAnnotations")


@dataclass(frozen=True, slots=True, kw_only=True)
class FilledJob:
    spec: Json | None
    """A JobSpec. None for a `jobRef`, which is read only when the Job starts, so that a Secret is never copied."""
    ref: JobRef | None
    keyed_spec: Json | None
    """What a run's key digests of it. What else `fromTarget` keeps is in the target's revision."""
    namespace: str
    """Empty for the default."""
    metadata: dict[str, dict[str, str]]
    """Those of `labels`, `annotations`, `podLabels` and `podAnnotations` that the check has."""


class JobTemplate:
    def __init__(self, check: JobCheck, location: Location) -> None:
        self.check = check
        written = check.to_json()
        _check_shape(check, location)
        self._inline = None
        if (inline := check.job if check.pod is None else check.pod) is not None:
            at = location.at("job" if check.pod is None else "pod")
            self._inline = at.compile(TreeTemplate, inline, location.scope, creating.template_kind)
        metadata = {field: written[field] for field in _METADATA_FIELDS if written.get(field)}
        _check_metadata(metadata, location)
        self._metadata = location.compile(TreeTemplate, metadata, location.scope, lambda _: Template)
        self.namespace = creating.NamespaceTemplate(
            check.namespace or "", "jobCheck.namespace", location.at("namespace")
        )
        ref, at = check.job_ref, location.at("jobRef")
        self._ref_name = creating.NameTemplate(ref.name if ref else "", at.at("name"))
        self._ref_namespace = creating.NamespaceTemplate(
            ref.namespace if ref else "", "jobRef.namespace", at.at("namespace")
        )
        self.ref_reads = self._ref_name.reads | self._ref_namespace.reads
        parts = (self._inline, self._metadata, self.namespace, self._ref_name, self._ref_namespace)
        self.reads = frozenset(from_target.READS if check.from_target else ()).union(
            *(part.reads for part in parts if part)
        )

    def fill(self, variables: Variables) -> FilledJob:
        """Raises EvaluationError."""
        variables = redact(variables)
        spec = keyed_spec = None
        if self.check.from_target:
            pod = from_target.TargetPod(variables["target"], self.check.from_target)
            spec, keyed_spec = {"template": pod.template()}, {"template": pod.main_container_only()}
        elif self._inline:
            filled = self._inline.fill(variables)
            spec = keyed_spec = filled if self.check.pod is None else {"template": {"spec": filled}}
        if reason := why_nothing_runs(spec):
            raise EvaluationError(reason)
        return FilledJob(
            spec=spec,
            ref=self.fill_ref(variables),
            keyed_spec=keyed_spec,
            namespace=self._fill_namespace(variables),
            metadata=self._metadata.fill(variables) if self._metadata else {},
        )

    def fill_ref(self, variables: Variables) -> JobRef | None:
        """Raises EvaluationError."""
        ref = self.check.job_ref
        return ref and ref.replace(namespace=self._ref_namespace.fill(variables), name=self._ref_name.fill(variables))

    def _fill_namespace(self, variables: Variables) -> str:
        namespace, own = self.namespace.fill(variables), own_namespace(variables["target"])
        if not self.check.from_target:
            return namespace
        if not own or namespace not in ("", own):
            raise EvaluationError("fromTarget runs only in the target's own namespace")
        return own


def _check_shape(check: JobCheck, location: Location) -> None:
    written = check.to_json()
    if len(written.keys() & {"pod", "job", "jobRef", "fromTarget"}) != 1:
        location.report("needs exactly one of pod, job, jobRef and fromTarget")
    elif check.pod is not None and (reason := why_not_a_pod_spec(check.pod)):
        location.at("pod").report(reason)
    elif check.job is not None and (reason := why_not_a_pod_spec(dig(check.job, "template", "spec"))):
        location.at("job", "template", "spec").report(reason)
    if reason := why_nothing_runs(check.job):
        location.at("job").warn(f"{reason}, so this check is always an Error")
    check_duration(check.timeout, location.at("timeout"))
    if check.retry_every is not None and check.retry_every < timedelta(seconds=1):
        location.at("retryEvery").report("must be at least 1s")
    refuse_templates({name: written.get(name) for name in ("fromTarget", "serviceAccountName")}, location)


def _check_metadata(metadata: Json, location: Location) -> None:
    for field, entries in metadata.items():
        check = creating.check_labels if field in ("labels", "podLabels") else creating.check_annotations
        check(entries, location.at(field))
