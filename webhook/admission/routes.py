"""The paths that the controller registers and the webhook serves. In an upgrade, the two are of different releases."""

import re

GATE = "/gate/<token>/<policy>/<uid>/<int:generation>"
"""`uid` is `Policy.stamp`. With the generation, it tells a replica whose watch is behind to read the policy again."""
OTHER_VERSION = "/other-version/<token>/<policy>/<uid>/<int:generation>/<version>"
"""For a request that is not in `version`, the one for which the policy's main webhook is registered."""
NO_VERSION = "0"
"""That `version` while there is none, as before the kind's CRD exists. A real version starts with a letter."""
SHARED_GATE = "/gates/<token>/<path:marks>"
SHARED_OTHER_VERSION = "/gates-other-version/<token>/<version>/<path:marks>"
"""The same two for Gates that share a webhook, with a segment for each: see `gate_mark`."""
NAMESPACED_GATE = "/gate/<token>/<namespace>/<policy>/<uid>/<int:generation>"
NAMESPACED_OTHER_VERSION = "/other-version/<token>/<namespace>/<policy>/<uid>/<int:generation>/<version>"
"""An earlier release registered these for each Gate."""
DELETE_POLICY = "/delete-policy/<token>"
DELETE_DEFINITION = "/delete-definition/<token>/<policy>"
CANARY = "/canary/<token>"
VALIDATE = "/validate/<token>"
AUTHOR = "/author/<token>"
READY = "/readyz"

CANARY_ANSWER = "the canary reached Holdfast"

TOKEN_KEYS = ("previous", "current", "next")
"""The token Secret's keys. `next` is handed out a rotation early, so no replica meets a token that it does not know."""


def path(route: str, **values: object) -> str:
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(values[found[1]]), route)
