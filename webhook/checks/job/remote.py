"""What is different about a Job in another cluster."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from webhook.api import names
from webhook.api.check import JobCheck, JobRef
from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Target
from webhook.checks.creating import MissingRightError
from webhook.checks.job.client import NEEDED, UNREADABLE_LOG, Jobs
from webhook.checks.job.outcome import ContainerResult
from webhook.kube.access import rule_text
from webhook.kube.account import account_may
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.reader import TO_REMOTE_USER, require_ready
from webhook.kube.resources import Resource
from webhook.meta.objects import Json, labels_of

_TTL_MARGIN = timedelta(minutes=5)


class RemoteJobs(Jobs):
    """Any method may raise MissingRightError."""

    is_remote = True
    informers = ()

    def __init__(self, client: Client, here: Client) -> None:
        # Only a GatePolicy has other clusters, and nothing depends on which.
        super().__init__(client, PolicyRef(""))
        self._here = Jobs(here, PolicyRef(""))

    def of(self, policy: PolicyRef) -> Self:
        assert not policy.namespace, "a Gate with clusters does not compile"
        return self

    def require_rights(self, namespace: str = "", *, logs: bool = False) -> None:
        missing = [
            rule_text(resource, verbs)
            for resource, verbs in NEEDED.items()
            if not all(account_may(self._client, verb, resource, namespace) for verb in verbs)
        ]
        if missing:
            require_ready(self._client)
            where = f"namespace {namespace}" if namespace else "every namespace"
            rules = f"rule{'s' * (len(missing) > 1)} {' and '.join(missing)}"
            raise MissingRightError(f"Holdfast may not run Jobs in {where}. Grant the {rules} {TO_REMOTE_USER}")

    def default_namespace(self, target: Target) -> str:
        return target.own_namespace or names.JOBS_NAMESPACE

    def referenced_job(self, ref: JobRef) -> Json:
        return self._here.referenced_job(ref)

    def tied_to_run(self, job: Json, check: JobCheck) -> Json:
        """The garbage collector there would delete a Job at once for an owner that it cannot find.

        The TTL outlasts the check. It thus removes no Job whose outcome is wanted, or that could be created again.
        """
        ttl = math.ceil((check.timeout + check.keep_failed_for + _TTL_MARGIN).total_seconds())
        metadata = {field: value for field, value in job["metadata"].items() if field != "ownerReferences"}
        return job | {"metadata": metadata, "spec": job["spec"] | {"ttlSecondsAfterFinished": ttl}}

    def belongs_to(self, job: Json, run: GateRun) -> bool:
        return labels_of(job).get(names.RUN_LABEL) == run.name

    def log(self, namespace: str, container: ContainerResult) -> str:
        """An outcome does not wait for a kubelet, but it does for the link, or the log would be deleted unread."""
        if not (log := super().log(namespace, container)).startswith(UNREADABLE_LOG):
            return log
        require_ready(self._client)
        return super().log(namespace, container)  # the link may have come back just now

    def excerpt(self, namespace: str, container: ContainerResult) -> str | None:
        if (excerpt := super().excerpt(namespace, container)) is not None:
            return excerpt
        require_ready(self._client)
        return super().excerpt(namespace, container)

    @contextmanager
    def _needing(self, resource: Resource, verbs: Sequence[str] = ()) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.not_permitted:
                require_ready(self._client)
                rule = rule_text(resource, verbs or NEEDED[resource])
                raise MissingRightError(f"Holdfast lacks a right. Grant the rule {rule} {TO_REMOTE_USER}") from None
            raise
