"""What is plainly wrong with a PodSpec or a JobSpec. The API server judges the rest."""

from webhook.meta.objects import dig


def why_not_a_pod_spec(pod: object) -> str | None:
    containers = dig(pod, "containers")
    if not isinstance(containers, list) or not containers:
        return "needs at least one container in `containers`"
    if not all(dig(container, "name") and dig(container, "image") for container in containers):
        return "each container needs a name and an image"
    if dig(pod, "restartPolicy") == "Always":
        return "a Job's restartPolicy must be Never or OnFailure"
    return None


def why_nothing_runs(job_spec: object) -> str | None:
    """Kubernetes accepts 0 in either field, and calls a Job with no completions Complete at once."""
    field = next((field for field in ("completions", "parallelism") if dig(job_spec, field) == 0), None)
    return field and f"a Job with {field}: 0 runs nothing"


def is_sidecar(init_container: object) -> bool:
    """https://kubernetes.io/docs/concepts/workloads/pods/sidecar-containers/"""
    return bool(dig(init_container, "restartPolicy") == "Always")
