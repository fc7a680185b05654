"""A claim that a Pod uses is not removed until that Pod ends, and can be written to until then.

https://kubernetes.io/docs/concepts/storage/persistent-volumes/#storage-object-in-use-protection
"""

from webhook.admission.decision import Effect, Finding, finding
from webhook.api.run import Phase
from webhook.checks.context import Context
from webhook.kube.errors import ReadError
from webhook.kube.selection import Selection
from webhook.meta.objects import CLAIM, POD, Json, describe, dig, kind_of, name_of
from webhook.policy.matching import Match


def warn_if_in_use(match: Match, context: Context) -> Finding | None:
    """For a delete that is being admitted. It is only a warning, so Pods that cannot be read give none."""
    if match.phase is not Phase.PRE_DELETE or kind_of(match.request.target) != CLAIM or not match.enforces:
        return None
    try:
        pods = context.for_policy(match.policy.ref).select(Selection(*POD, namespace=match.target.namespace))
    except ReadError:
        return None
    users = [pod for pod in pods if _uses(pod, match.target.name)]
    if not users:
        return None
    more = f" (as do {len(users) - 1} more)" if len(users) > 1 else ""
    text = (
        f"lets {match.target} go, but {describe(users[0])} still uses it{more}. It stays Terminating while it is "
        "used, and no check sees what is written to it from now on"
    )
    return finding(Effect.IN_USE, match, text)


def _uses(pod: Json, claim: str) -> bool:
    running = dig(pod, "spec", "nodeName") and dig(pod, "status", "phase") not in ("Succeeded", "Failed")
    return bool(running) and any(
        claim == dig(volume, "persistentVolumeClaim", "claimName")
        or ("ephemeral" in volume and claim == f"{name_of(pod)}-{volume['name']}")
        for volume in dig(pod, "spec", "volumes", default=())
    )
