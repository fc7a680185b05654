import hmac

from tests.cluster.support.manifests import config_map, manifest
from tests.cluster.support.people import outcome
from webhook.api import names
from webhook.kube.resources import CONFIG_MAPS, SECRETS

RECORD_PATH = "/events?token=a-credential"
RECORD_KEY = "the-key-of-the-record"


def put_secret(holdfast, namespace, name, **data):
    holdfast.api.apply(SECRETS, manifest("v1", "Secret", namespace, name, stringData=data))
    return {"namespace": namespace, "name": name}


def is_signed(request, key):
    return request.headers["X-Signature"] == f"sha256={hmac.new(key.encode(), request.body, 'sha256').hexdigest()}"


def write(who, namespace, name="settings", **data):
    """None if it was admitted, and otherwise the refusal."""
    return outcome(lambda: who.api.apply(CONFIG_MAPS, config_map(namespace, name, **data), timeout=60))


def waiver(name, policy, **spec):
    spec = {"policy": policy, "reason": "an outage", "expiresAt": "2999-01-01T00:00:00Z", **spec}
    return manifest(names.API_VERSION, "GateWaiver", None, name, spec=spec)
