"""Looks at the live object and its runs until they give an answer."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cache

from webhook.api import names
from webhook.api.result import DELETE_RECORDED
from webhook.api.run import GateRun, Phase, Target
from webhook.cli.commands.wait import published
from webhook.cli.commands.wait.result import WaitResult, WaitStatus, after_delete, after_deploy, combine, last_uid
from webhook.cli.options import ASK_FOR_A_ROLE
from webhook.cli.policies import list_policies
from webhook.cli.session import CommandError, Session
from webhook.cli.targets import NamedObject
from webhook.kube.errors import ApiError
from webhook.kube.resources import EVENTS, GATES, NAMESPACES
from webhook.meta.clock import Deadline, system_clock
from webhook.meta.objects import Json, dig, find_condition, is_terminating, kind_of, labels_of, uid_of
from webhook.meta.times import format_duration
from webhook.policy.fingerprint import fingerprint_of
from webhook.policy.store import StoredPolicy, store_policy
from webhook.runs.deploys import RevisionTracker

_POLL_SECONDS = 1.0
_SETTLE_SECONDS = 3.0
# Longer than it takes another controller to take over.
_FIRST_RESULT_SECONDS = 30.0


class Waiter:
    """It stays with the phase that it began with, so a delete's checks never answer for a deploy, or the reverse."""

    def __init__(self, session: Session, named: NamedObject) -> None:
        self._session = session
        self._named = named
        self._policies: dict[str, StoredPolicy] = {}
        self._uid = ""
        self._saw_object = False
        self.phase: Phase | None = None

    @property
    def target(self) -> Target:
        named, resource = self._named, self._named.resource
        return Target(
            group=resource.group, kind=resource.kind, namespace=named.namespace or "", name=named.name, uid=self._uid
        )

    def wait(self, timeout: timedelta, progress: Callable[[str], None]) -> WaitStatus:
        deadline = Deadline.after(timeout.total_seconds())
        status, said, settled = self._look(), "", None
        first_result = Deadline.after(_FIRST_RESULT_SECONDS)
        while True:
            if not status.may_be_unchecked:
                first_result = Deadline.after(_FIRST_RESULT_SECONDS)
            elif first_result.passed or deadline.passed:
                return replace(status, result=WaitResult.NOT_CHECKED)
            if status.result is WaitResult.WAITING:
                settled = None
                if deadline.passed:
                    return self._timed_out(status, timeout)
                if status.message != said:
                    progress(said := status.message)
            else:
                settled = settled or Deadline.after(_SETTLE_SECONDS)
                seen_to_finish = bool(said) and status.result is not WaitResult.NOT_CHECKED
                if not status.tentative or seen_to_finish or settled.passed:
                    return status
            time.sleep(_POLL_SECONDS)
            try:
                status = self._look()
            except ApiError as error:
                if not error.transient:
                    raise
                status = WaitStatus(WaitResult.WAITING, str(error), status.runs)

    def _timed_out(self, status: WaitStatus, timeout: timedelta) -> WaitStatus:
        message = f"no result after {format_duration(timeout)}: {status.message}"
        if self._session.controller_running(system_clock()) is False:
            message += ". The controller is not running"
        return replace(status, result=WaitResult.TIMED_OUT, message=message)

    def _look(self) -> WaitStatus:
        if self.phase is Phase.POST_DELETE:
            return self._after_delete()
        policies = self._read_policies()
        obj = self._named.read(self._session)
        if obj and not is_terminating(obj):
            return self._after_deploy(obj, policies)
        if self.phase is Phase.POST_DEPLOY:
            return WaitStatus(WaitResult.CANCELLED, "it was deleted before its checks had finished")
        self.phase = Phase.POST_DELETE
        if obj:
            self._uid, self._saw_object = uid_of(obj), True
        elif not (self._uid or self._session.reads_results):
            self._uid = last_uid(self._named, self._runs())
        return self._after_delete()

    def _after_delete(self) -> WaitStatus:
        if self._session.reads_results:
            statuses = self._published_deletes()
        else:
            runs = self._runs(f"{names.PHASE_LABEL}={Phase.POST_DELETE}") if self._uid else []
            statuses = after_delete(self._uid, runs)
        otherwise = "it is gone or going, and no postDeleteChecks were recorded for it"
        unknown = "it does not exist, and no delete of it is on record. Check its name and -n"
        status = combine(statuses, otherwise if self._uid else unknown)
        return status if statuses else replace(status, tentative=self._session.reads_results)

    def _published_deletes(self) -> list[WaitStatus]:
        """Results come after the delete, so which object was the last with this name is asked anew each time."""
        named, runs = self._named, self._runs()
        if not self._saw_object:
            self._uid = last_uid(named, runs)
        fields = f"reason={DELETE_RECORDED},involvedObject.kind={named.resource.kind}"
        namespace = named.namespace or ""
        events = self._session.client.list(EVENTS, namespace, fields=fields) if namespace else []
        own = [event for event in events if dig(event, "involvedObject", "name") == named.name]
        return published.unpublished_deletes(own, runs) or published.published_deletes(self._uid, runs)

    def _runs(self, labels: str = "") -> list[GateRun]:
        return self._session.runs(self._named.own_namespace, labels)

    def _after_deploy(self, obj: Json, policies: list[StoredPolicy]) -> WaitStatus:
        self._uid, self._saw_object = uid_of(obj), True
        if self._session.reads_results:
            return self._published_deploy(obj)
        runs = self._runs(f"{names.TARGET_UID_LABEL}={self._uid}")
        home = next((run.policy.namespace for run in runs if run.policy.namespace), "")
        if home and not self._session.may_list(GATES, home):
            raise CommandError(
                f"a Gate checks it, and you may not list the Gates of namespace {home}. {ASK_FOR_A_ROLE}"
            )
        # When a Namespace goes, its contents live on for a while with their deletes already recorded.
        recorded = [status for status in after_delete(self._uid, runs) if status.result is WaitResult.WAITING]
        if recorded and self.phase is None and runs[-1].spec.phase is Phase.POST_DELETE and runs[-1].spec.cascade:
            return combine(recorded, "")
        self.phase = Phase.POST_DEPLOY
        statuses = []
        for stored in policies:
            scope = stored.policy.scope
            if Phase.POST_DEPLOY in stored.policy.phases and scope.covers(obj, self._namespace_labels):
                # A revision is a digest of the object in the version that the policy judges.
                judged = self._named.in_version(self._session, scope.version(kind_of(obj)), known=obj) or obj
                observed, generation = RevisionTracker(stored).observe(judged), dig(judged, "metadata", "generation")
                statuses.append(after_deploy(stored.policy, observed, runs, generation=generation))
        return combine(statuses, "no policy with validateHealths matches it, so there is nothing to wait for")

    def _published_deploy(self, obj: Json) -> WaitStatus:
        @cache
        def fingerprint_in(version: str) -> str:
            return fingerprint_of(self._named.in_version(self._session, version, known=obj) or obj)

        self.phase = Phase.POST_DEPLOY
        results = self._session.results(self._named.own_namespace, labels=f"{names.TARGET_UID_LABEL}={self._uid}")
        # Anyone who may ask for a rerun may also change a result's labels.
        return published.after_deploy([it for it in results if it.spec.target.uid == self._uid], fingerprint_in)

    def _read_policies(self) -> list[StoredPolicy]:
        if self._session.reads_results:
            return []
        self._policies = {
            uid_of(obj): store_policy(self._session.system_namespace, obj, self._policies.get(uid_of(obj)))
            for obj in list_policies(self._session, self._named.namespace)
            if dig(find_condition(obj, "Ready"), "reason") != names.TEAMS_DISABLED
        }
        return [stored for stored in self._policies.values() if stored.in_force]

    def _namespace_labels(self, name: str) -> dict[str, str]:
        try:
            return labels_of(self._session.client.get(NAMESPACES, "", name) or {})
        except ApiError as error:
            if error.forbidden:
                raise CommandError(f"{error}. A policy selects by its labels, so ask for the right to get it") from None
            raise
