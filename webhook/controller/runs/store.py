"""The controller's view of runs: watched, and read live before anything that cannot be undone."""

from webhook.api.run import GateRun, Phase
from webhook.kube.client import Client
from webhook.kube.index import Index
from webhook.kube.informer import Informer
from webhook.kube.resources import RUNS


class RunStore:
    """Cached runs have no `spec.input`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.informer = Informer(client, RUNS, lambda obj, _: GateRun.without_input(obj))
        self._deploys = Index(self.informer, _deployed)
        self._unfinished = Index(
            self.informer, lambda run: None if run.status.result.final else run.spec.target.namespace
        )

    def cached(self, name: str) -> GateRun | None:
        return self.informer.get(name)

    def live(self, name: str) -> GateRun | None:
        obj = self._client.get(RUNS, "", name)
        return GateRun.model_validate(obj) if obj else None

    def all(self) -> list[GateRun]:
        return self.informer.values()

    def deploys_of(self, policy_uid: str, target_uid: str) -> list[GateRun]:
        """The target's PostDeploy runs, oldest first."""
        return sorted(self._deploys.get((policy_uid, target_uid)), key=lambda run: run.spec.asked_at)

    def unfinished(self, namespace: str) -> list[GateRun]:
        return self._unfinished.get(namespace)

    def create(self, run: GateRun) -> None:
        self.informer.remember(self._client.create(RUNS, run.to_json()))

    def save_status(self, run: GateRun) -> GateRun:
        """Raises a conflict if the run has changed since it was read."""
        saved = self._client.replace(RUNS, run.to_json(), "status")
        self.informer.remember(saved)
        return GateRun.model_validate(saved)

    def delete(self, run: GateRun) -> None:
        self._client.delete(RUNS, "", run.name, {"resourceVersion": run.metadata.resource_version})


def _deployed(run: GateRun) -> tuple[str, str] | None:
    return (run.spec.policy_uid, run.spec.target.uid) if run.spec.phase is Phase.POST_DEPLOY else None
