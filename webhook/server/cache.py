"""`cached: true`: which selections are watched, and the thread that starts and stops those watches."""

import logging
import threading
import time
from collections.abc import Callable, Iterable

from webhook.api.run import Phase
from webhook.checks.context import Context, Environment, Variables
from webhook.checks.objects.check import ObjectCheck
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.selection import Selection
from webhook.meta.clock import Clock, Deadline, Monotonic
from webhook.policy.compiled import Policy
from webhook.reporting import metrics
from webhook.server.watched import CachedCheck, WatchedSelection

log = logging.getLogger(__name__)

MAX_WATCHES = 32
UNUSED_SECONDS = 3600
"""How long a selection that a template filled in stays watched. One that is written out lasts as its policy does."""

_SYNC_EVERY = 2
_FIRST_PAUSE, _MAX_PAUSE = 2, 300

ChecksByDigest = dict[str, CachedCheck]
"""By digest, so that an edit to another part of a policy loses nothing."""


class WantedWatches:
    """The selections that policies write out, and those that requests have filled in lately. Thread-safe."""

    def __init__(self, clock: Monotonic = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._asked: dict[Selection, dict[str, float]] = {}

    def note(self, check_digest: str, selection: Selection) -> None:
        with self._lock:
            if selection in self._asked or len(self._asked) < MAX_WATCHES:
                self._asked.setdefault(selection, {})[check_digest] = self._clock()

    def wanted(self, policies: Iterable[Policy]) -> dict[Selection, ChecksByDigest]:
        """Selections that are written out come first, so that no requester can crowd them out."""
        usable = (policy for policy in policies if not (policy.problems or policy.ref.namespace))
        checks = {
            check.digest: CachedCheck(check, policy.ref)
            for policy in usable
            for check in policy.checks[Phase.PRE_DEPLOY]
            if isinstance(check, ObjectCheck) and check.source.cached
        }
        wanted: dict[Selection, ChecksByDigest] = {}
        for digest, cached in checks.items():
            if (template := cached.check.selection) and template.literal:
                wanted.setdefault(template.literal, {})[digest] = cached
        with self._lock:
            since = self._clock() - UNUSED_SECONDS
            for selection, asked in list(self._asked.items()):
                if current := {digest: at for digest, at in asked.items() if digest in checks and at > since}:
                    self._asked[selection] = current
                    wanted.setdefault(selection, {}).update((digest, checks[digest]) for digest in current)
                else:
                    del self._asked[selection]
        return dict(list(wanted.items())[:MAX_WATCHES])


class WatchCache:
    """Requests only look things up here. One thread starts and stops the watches."""

    def __init__(
        self, client: Client, environment: Environment, policies: Callable[[], Iterable[Policy]], clock: Clock
    ) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._environment = environment
        self._policies = policies
        self._clock = clock
        self._wanted = WantedWatches()
        self._watches: dict[Selection, WatchedSelection] = {}
        self._pauses: dict[Selection, tuple[float, Deadline]] = {}
        """For what cannot be watched: the last pause, and when it ends."""

    def start(self) -> None:
        metrics.plain_gauge("holdfast_cache_watches", lambda: len(self._watches))
        metrics.plain_gauge(
            "holdfast_cache_objects", lambda: sum(watch.count for watch in self._watches.copy().values())
        )
        threading.Thread(target=self._run, name="cache", daemon=True).start()

    def passes(self, check_digest: str, selection: Selection, variables: Variables, context: Context) -> bool:
        if selection.identity:
            return False  # the watches read as Holdfast
        self._wanted.note(check_digest, selection)
        watch = self._watches.get(selection)
        passed = watch is not None and watch.passes(check_digest, variables, context)
        metrics.cached_checks.labels("cache" if passed else "live").inc()
        return passed

    def _run(self) -> None:
        while True:
            try:
                self._sync()
            except Exception:
                log.exception("syncing the watches of cached checks failed")
            time.sleep(_SYNC_EVERY)

    def _sync(self) -> None:
        wanted = self._wanted.wanted(self._policies())
        self._pauses = {selection: pause for selection, pause in self._pauses.items() if selection in wanted}
        for selection, watch in list(self._watches.items()):
            # A check that is new to a selection may read fields that were not kept, so the watch starts over.
            if watch.refusal or watch.checks.keys() != wanted.get(selection, {}).keys():
                self._watches.pop(selection).stop()
                if watch.refusal:
                    self._discovery.forget(watch.resource)
                    self._pause(selection, watch.refusal)
        for selection, checks in wanted.items():
            paused = selection in self._pauses and not self._pauses[selection][1].passed
            if selection not in self._watches and not paused:
                self._watch(selection, checks)

    def _watch(self, selection: Selection, checks: ChecksByDigest) -> None:
        try:
            resource = self._discovery.find(selection.group, selection.kind, selection.version)
        except (ApiError, ReadError) as error:
            self._pause(selection, error)
            return
        watch = WatchedSelection(
            self._client, resource, selection, checks=checks, environment=self._environment, clock=self._clock
        )
        self._watches[selection] = watch
        watch.start()

    def _pause(self, selection: Selection, cause: Exception) -> None:
        last, _ = self._pauses.get(selection, (0, None))
        pause = min(_MAX_PAUSE, 2 * last or _FIRST_PAUSE)
        self._pauses[selection] = pause, Deadline.after(pause)
        log.warning("cached checks on %s read live for the next %g s: %s", selection.kind, pause, cause)
