"""Deploys that a policy checks afterwards, for the parts that measure the controller."""

import itertools
from collections.abc import Sequence

import orjson

from bench import manifests
from bench.stage import Stage, policy_spec
from hack.host import SetupError
from webhook.api.run import Result
from webhook.kube.resources import RUNS
from webhook.meta.objects import Json, resource_version_of, uid_of

_PASSES_WITHIN = 120
_REVISIONS = itertools.count()


def validating(namespaces: Sequence[str]) -> Json:
    return policy_spec(namespaces, validateHealths=[manifests.CEL_CHECK])


def deploy(stage: Stage, namespace: str, name: str = "web") -> Json:
    """Creates a Deployment or changes it, and returns the run for that once it has passed."""
    manifest = manifests.deployment(namespace, name=name)
    manifest["spec"]["template"]["metadata"]["annotations"] = {"revision": str(next(_REVISIONS))}
    deployment = stage.admin.apply(manifests.DEPLOYMENTS, manifest)
    wanted = uid_of(deployment), deployment["metadata"]["generation"], Result.PASSED
    query = {"watch": "true", "resourceVersion": resource_version_of(deployment), "timeoutSeconds": _PASSES_WITHIN}
    with stage.admin.stream(RUNS.path(), query, _PASSES_WITHIN + 5) as events:
        for line in events:
            run: Json = orjson.loads(line)["object"]
            status = run.get("status", {})
            if (run["spec"]["target"]["uid"], status.get("targetGeneration", 0), status.get("result")) == wanted:
                return run
    raise SetupError(f"the deploy of {namespace}/{name} got no run that passed")
