"""Deploys that a policy checks afterwards, for the parts that measure the controller."""

from collections.abc import Sequence

import orjson

from bench import manifests
from bench.stage import Stage, policy_spec
from hack.host import SetupError
from webhook.api.run import Result
from webhook.kube.resources import RUNS
from webhook.meta.objects import Json, dig, uid_of, version_of

_PASSES_WITHIN = 120


def validating(namespaces: Sequence[str]) -> Json:
    return policy_spec(namespaces, validateHealths=[manifests.CEL_CHECK])


def deploy(stage: Stage, namespace: str, name: str = "web") -> Json:
    """Creates a Deployment, and returns its run once that has passed."""
    deployment = stage.admin.create(manifests.DEPLOYMENTS, manifests.deployment(namespace, name=name))
    query = {"watch": "true", "resourceVersion": version_of(deployment), "timeoutSeconds": _PASSES_WITHIN}
    with stage.admin.stream(RUNS.path(), query, _PASSES_WITHIN + 5) as events:
        for line in events:
            run: Json = orjson.loads(line)["object"]
            if (dig(run, "spec", "target", "uid"), dig(run, "status", "result")) == (uid_of(deployment), Result.PASSED):
                return run
    raise SetupError(f"the deploy of {namespace}/{name} got no run that passed")
