"""Lifting all gates at once.

The marker for "disabled" is an empty ValidatingWebhookConfiguration. The API server sends those to no webhook, so no
gate can block it. The controller sees it on the same watch as the gates, and so before it sees them go.
"""

import logging
from datetime import datetime

from webhook.api import names
from webhook.api.conditions import with_condition
from webhook.api.policy import GatePolicyStatus
from webhook.api.reference import PolicyRef
from webhook.controller.policies.configuration import policies_in
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import GATES, POLICIES, WEBHOOK_CONFIGURATIONS
from webhook.meta.clock import system_clock
from webhook.meta.objects import Json, dig, name_of, uid_of
from webhook.policy.store import resource_of

log = logging.getLogger(__name__)

SWITCH = f"disabled.{names.GROUP}"
DISABLED = "Disabled", "All gates are lifted. To put them back: holdfast enable"
_UNTIL_REINSTALL = f"{names.GROUP}/until-reinstall"


def is_disabled(client: Client) -> bool:
    return client.get(WEBHOOK_CONFIGURATIONS, "", SWITCH) is not None


def disable(client: Client, *, until_reinstall: bool = False) -> list[PolicyRef]:
    """Returns the policies that it lifted. An uninstall does not shorten an admin's earlier `disable`."""
    annotations = {_UNTIL_REINSTALL: "true" if until_reinstall else None}
    in_force = _configurations(client)  # once the marker exists, the controller removes them too
    try:
        client.create(
            WEBHOOK_CONFIGURATIONS,
            {"metadata": {"name": SWITCH, "annotations": annotations if until_reinstall else {}}},
        )
    except ApiError as error:
        if not error.conflict:
            raise
        if not until_reinstall:
            client.patch(WEBHOOK_CONFIGURATIONS, "", SWITCH, {"metadata": {"annotations": annotations}})
    removed = [*in_force, *unregister(client, *DISABLED)]
    return sorted({policy for configuration in removed for policy in policies_in(configuration)})


def enable(client: Client) -> bool:
    """Whether the gates were lifted."""
    was_disabled = is_disabled(client)
    client.delete(WEBHOOK_CONFIGURATIONS, "", SWITCH)
    return was_disabled


def unregister(client: Client, reason: str, message: str) -> list[Json]:
    removed = _remove_configurations(client)
    for resource in (POLICIES, GATES):
        try:
            for policy in client.list(resource):
                _mark_not_ready(client, policy, reason, message)
        except ApiError as error:
            if not error.not_found:
                log.warning("the gates are lifted, but not every policy's status says so: %s", error)
    # Again, in case a controller was in the middle of a write.
    return [*removed, *_remove_configurations(client)]


def clear_if_outlived(client: Client, marker: Json | None, installed_at: datetime) -> None:
    """An uninstall disables only the installation that is going, so a later one removes its marker."""
    if marker and dig(marker, "metadata", "annotations", _UNTIL_REINSTALL):
        disabled_at = datetime.fromisoformat(marker["metadata"]["creationTimestamp"])
        if disabled_at < installed_at:
            client.delete(WEBHOOK_CONFIGURATIONS, "", SWITCH, {"uid": uid_of(marker)})


def _configurations(client: Client) -> list[Json]:
    return client.list(WEBHOOK_CONFIGURATIONS, labels=f"{names.MANAGED_BY_LABEL}={names.MANAGER}")


def _remove_configurations(client: Client) -> list[Json]:
    found = _configurations(client)
    for configuration in found:
        client.delete(WEBHOOK_CONFIGURATIONS, "", name_of(configuration))
    return found


def _mark_not_ready(client: Client, policy: Json, reason: str, message: str) -> None:
    """The controller may be down, and a status must not claim a gate that is gone."""
    generation = policy["metadata"]["generation"]
    conditions = GatePolicyStatus.model_validate(policy["status"]).conditions
    conditions = with_condition(
        conditions, "Ready", False, reason=reason, message=message, generation=generation, now=system_clock()
    )
    status = {"observedGeneration": generation, "conditions": [condition.to_json() for condition in conditions]}
    ref = PolicyRef.of(policy)
    try:
        client.patch(resource_of(ref), ref.namespace, ref.name, {"status": status}, "status")
    except ApiError as error:
        if not error.object_missing:
            raise
