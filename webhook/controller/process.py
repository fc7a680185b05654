"""The controller as a process: stand by, lead, and hand over."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from webhook.api import names
from webhook.checks.context import Environment
from webhook.controller.cluster_version import why_too_old
from webhook.controller.manager import Manager
from webhook.controller.settings import ControllerSettings
from webhook.kube.errors import ApiError
from webhook.kube.informer import health_by_resource
from webhook.kube.lease import Lease
from webhook.kube.reader import LiveReader
from webhook.reporting import metrics, threads

log = logging.getLogger(__name__)

_STUCK_AFTER = 60


class Probes:
    """What the probes ask. A standby is ready if it could take over, and a leader once it knows the whole state."""

    def __init__(self) -> None:
        self.lease: Lease | None = None
        self.starting: threading.Thread | None = None

    def why_stuck(self) -> str | None:
        stuck = self.lease and time.monotonic() - self.lease.tried_at > _STUCK_AFTER
        return "the election loop has stopped" if stuck else None

    def why_not_ready(self) -> str | None:
        if self.starting and self.starting.is_alive():
            return "policies, runs, webhook configurations or Secrets are not loaded yet"
        return self.lease.problem if self.lease else "starting"


def lead(
    settings: ControllerSettings,
    reader: LiveReader,
    environment: Environment,
    stop: threading.Event,
    *,
    before_handover: Callable[[], object] = lambda: None,
    probes: Probes,
) -> bool:
    """Returns True when told to stop, and False if it cannot lead. Either way, the process should end."""
    threads.exit_when_a_thread_dies()
    with suppress(ApiError):  # it must start during an outage too. Registration notices what an old server drops
        if problem := why_too_old(reader.local.client):
            log.error("%s", problem)
            return False
    lease = probes.lease = Lease(reader.local.client, settings.system_namespace, names.CONTROLLER, settings.identity)
    metrics.plain_gauge("holdfast_leader", lambda: lease.held)
    metrics.gauge("holdfast_watch_healthy", health_by_resource)
    if not lease.acquire(stop):
        return True
    log.info("leading as %s", settings.identity)
    manager = Manager(settings, reader, environment, lambda: lease.held)
    starting = probes.starting = threading.Thread(target=manager.start, args=(stop,), name="start", daemon=True)
    starting.start()
    lease.keep(stop)
    if not stop.is_set():
        log.error("another controller has taken the Lease")
        return False
    starting.join()
    manager.stop()
    before_handover()
    lease.release()
    return True
