"""Reviews of requests in another version than the one that the policy's webhook is registered for.

Usually the API server also sends such a request, converted, to that webhook. It does not once the registered version
has been removed, and the controller may be away. So each of these reviews checks that the registration is still right.
"""

from webhook.admission.decision import Verdict
from webhook.admission.routes import NO_VERSION
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, KindNotServed, ReadError
from webhook.meta.clock import Deadline
from webhook.policy.request import reference
from webhook.policy.store import PolicyStore
from webhook.server.answer import NOTHING_CHANGED, Answer
from webhook.server.handler import WebhookCall

_TIMEOUT = 5.0
# The controller notices a change of version within this time.
_RETRY_AFTER = 2


class VersionCheck:
    def __init__(self, client: Client, policies: PolicyStore) -> None:
        self._client = client
        self._policies = policies

    def answer(self, call: WebhookCall, registered: str) -> Answer | None:
        """None if the request is to be judged as it was sent."""
        target, deadline = reference(call.request.target), Deadline.after(min(_TIMEOUT, call.timeout / 2))
        policy = None
        try:
            policy = self._policies.at_least(call.policy, call.policy_uid, call.generation, deadline.seconds_left)
            if policy is None:
                return None
            written = policy.scope.version((target.group, target.kind))
            # A new Discovery, because one that remembers could vouch for a version that has gone.
            wanted = Discovery(self._client).find(target.group, target.kind, written, deadline.seconds_left).version
        except (ApiError, KindNotServed) as error:
            problem = f"cannot tell in which versions {target.kind} is served: {error}"
        except ReadError:
            return None  # the version that the policy names is not served, and judging the request says so
        else:
            if wanted == registered:
                return Answer(Verdict.ADMIT)
            if registered == NO_VERSION and wanted == target.version:
                return None
            problem = (
                f"judges {target.kind} in version {wanted}, and is not registered for that version yet. "
                "If this lasts, Holdfast's controller is not running"
            )
        if policy and policy.actions.strictest_in(target.own_namespace) != "Deny":
            return Answer(Verdict.ADMIT)
        message = f"policy {call.policy} {problem}. {NOTHING_CHANGED}"
        return Answer(Verdict.WAIT, message, retry_after=_RETRY_AFTER)
