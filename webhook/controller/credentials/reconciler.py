"""Where and how the API server reaches the webhook: the token, the certificate, and whether anyone is there."""

from collections.abc import Callable
from datetime import datetime

from webhook.api import names
from webhook.controller.credentials.certificates import Certificates
from webhook.controller.credentials.secret import OwnSecret
from webhook.controller.credentials.tokens import TokenRotation
from webhook.controller.policies import configuration, disable
from webhook.controller.policies.canary import Availability
from webhook.controller.policies.registration import WebhookConfigurations
from webhook.controller.policies.webhooks import ClientConfig
from webhook.controller.settings import ControllerSettings
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import SERVICE_ACCOUNTS
from webhook.meta.clock import Clock


class CredentialsReconciler:
    KEYS = ("credentials", "availability")

    def __init__(
        self,
        client: Client,
        *,
        settings: ControllerSettings,
        configurations: WebhookConfigurations,
        changed: Callable[[], None],
        clock: Clock,
    ) -> None:
        namespace = settings.system_namespace
        self._client = client
        self._settings = settings
        self._configurations = configurations
        self._changed = changed
        self._started_at = clock()
        self._inherited = False
        tls = OwnSecret(client, namespace, settings.tls_secret, "kubernetes.io/tls")
        token = OwnSecret(client, namespace, names.TOKEN_SECRET)
        self.informers = (tls.informer, token.informer)
        self._certificates = Certificates(tls, settings, configurations.all_trust, clock)
        self._tokens = TokenRotation(
            token, settings.token_lifetime, configurations.all_carry, clock, configurations.confirm
        )
        self.availability = Availability(client, settings.webhook_url, changed, self._tokens.note_exposure)
        self.client_config: ClientConfig | None = None
        self.problem = ""
        """Why there is no `client_config`, once that is known."""

    @property
    def disabled(self) -> bool:
        return self._configurations.informer.get(disable.SWITCH) is not None

    def reconcile(self, key: str) -> float:
        if key == "credentials":
            try:
                return self._reconcile_credentials()
            except ApiError as error:
                if self.client_config is None and not (error.transient or error.conflict):
                    self.problem = str(error)
                    self._changed()
                raise
        if self.disabled or self.client_config is None:
            self.availability.doubt()
            return 0.2
        return self.availability.check(self.client_config.ca_bundle)

    def _reconcile_credentials(self) -> float:
        if not self._inherited:
            self._certificates.inherit(b"".join(self._configurations.published_bundles()))
            disable.clear_if_outlived(
                self._client, self._configurations.informer.get(disable.SWITCH), self._installed_at()
            )
            self._inherited = True
        self._tokens.reconcile()
        renewing = self._certificates.reconcile()
        bundle = self._certificates.bundle
        client_config = ClientConfig(self._settings, bundle, self._tokens.current) if bundle else None
        self.problem = "" if bundle else f"Secret {self._settings.tls_secret} holds no certificate yet"
        if client_config != self.client_config:
            self.client_config = client_config
            self._changed()
        if self.disabled:
            self._configurations.remove(names.VALIDATION)
        elif client_config:
            self._configurations.ensure(configuration.for_validation(client_config))
        return 0.25 if renewing else 2.0

    def _installed_at(self) -> datetime:
        """An uninstall removes the ServiceAccount, so its age is the installation's."""
        account = self._client.get(SERVICE_ACCOUNTS, self._settings.system_namespace, names.CONTROLLER)
        return datetime.fromisoformat(account["metadata"]["creationTimestamp"]) if account else self._started_at
