"""Lists the objects that the policies match, and judges each by every policy that matches it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from webhook.api.policy import CHECK_LISTS
from webhook.api.run import Phase
from webhook.checks.context import Context, Environment
from webhook.checks.own_objects import finding_runs, is_own
from webhook.kube.errors import KindNotServed, ReadError
from webhook.kube.resources import Resource
from webhook.kube.selection import Selection
from webhook.meta.clock import Deadline
from webhook.meta.objects import NAMESPACE, Json, is_terminating, namespace_of, own_namespace, uid_of
from webhook.meta.text import first_names
from webhook.offline.files import is_policy
from webhook.offline.policies import PolicySet
from webhook.offline.preview import denying_dry_runs
from webhook.offline.requests import SECONDS_TO_DECIDE
from webhook.offline.scan.judging import is_made_by_kubernetes, judge, request_for
from webhook.offline.scan.listing import Lister, selections_for
from webhook.offline.scan.once import QueryingOnce, ReadingOnce, SendingOnce, judge_once
from webhook.offline.scan.results import Item, Result, Scan
from webhook.policy.compiled import Policy
from webhook.policy.matching import namespace_labels_from
from webhook.policy.request import reference

Progress = Callable[[str, int, int | None], None]
"""Is told what is being scanned, how many of those are done, and how many there are if that is known."""

_NEVER_GATED = "does not judge it: Kubernetes' own controllers create it, and they are never gated"


def always_denying(obj: Json) -> Json:
    """A scan tells what a policy would stop, whatever it does about that for now."""
    if not is_policy(obj):
        return obj
    spec = {key: value for key, value in obj["spec"].items() if key != "overrides"}
    return denying_dry_runs(obj | {"spec": spec | {"action": "Deny"}})


class Scanner:
    """Fills in one Scan. The policies must be compiled for it alone, from `always_denying`."""

    def __init__(
        self, scan: Scan, policy_set: PolicySet, lister: Lister, environment: Environment, user_info: Json
    ) -> None:
        assert environment.endpoints
        self._scan = scan
        self._phase = Phase.PRE_DELETE if scan.operation == "DELETE" else Phase.PRE_DEPLOY
        self._policy_set = policy_set
        self._lister = lister
        self._user_info = user_info
        self._environment = replace(
            environment,
            reader=ReadingOnce(environment.reader),
            metrics=QueryingOnce(environment.metrics),
            endpoints=SendingOnce(environment.endpoints),
        )
        self._find_run = finding_runs(partial(self._environment.reader.select, timeout=SECONDS_TO_DECIDE))

    def run(self, progress: Progress) -> None:
        by_kind: dict[tuple[str, str, str], list[Policy]] = defaultdict(list)
        for policy in self._policies():
            for check in policy.checks[self._phase]:
                if check.source.kind:
                    judge_once(check)
            for kind in policy.scope.kinds:
                by_kind[*kind, policy.scope.version(kind)].append(policy)
        for (group, name, version), policies in sorted(by_kind.items()):
            if resource := self._find(Selection(group, name, version)):
                self._scan_kind(resource, policies, progress)

    def _policies(self) -> list[Policy]:
        namespace = self._scan.namespace
        here = [policy for policy in self._policy_set.policies if not namespace or policy.scope.may_gate_in(namespace)]
        if others := sorted(str(policy.ref) for policy in here if self._phase not in policy.phases):
            self._scan.notes.append(f"not scanned, for lack of {CHECK_LISTS[self._phase]}: {first_names(others, 10)}")
        return sorted((policy for policy in here if self._phase in policy.phases), key=lambda policy: policy.ref)

    def _find(self, kind: Selection) -> Resource | None:
        try:
            resource = self._lister.find(kind)
        except KindNotServed as error:
            self._scan.notes.append(str(error))
            return None
        except ReadError as error:
            self._scan.unread.append(f"{kind.kind}: {error}")
            return None
        if self._scan.namespace and not resource.namespaced and resource.group_kind != NAMESPACE:
            self._scan.notes.append(f"{resource} are in no namespace; scan them with -A")
            return None
        return resource

    def _scan_kind(self, resource: Resource, policies: Sequence[Policy], progress: Progress) -> None:
        @cache
        def policies_in(namespace: str) -> list[Policy]:
            return [policy for policy in policies if not namespace or policy.scope.may_gate_in(namespace)]

        for selection in selections_for(resource, policies, self._scan.namespace):
            what = f"{resource} in {selection.namespace}" if selection.namespace else str(resource)
            progress(what, done := 0, None)
            try:
                for page in self._lister.pages(resource, selection):
                    total = None if page.remaining is None else done + len(page.objects) + page.remaining
                    for obj in page.objects:
                        self._scan_object(obj, resource, policies_in(namespace_of(obj)))
                        progress(what, done := done + 1, total)
            except ReadError as error:
                self._scan.unread.append(f"{what}: {error}")

    def _scan_object(self, obj: Json, resource: Resource, policies: Iterable[Policy]) -> None:
        if is_terminating(obj):
            return
        scan = self._scan
        request = request_for(obj, resource, scan.operation, self._user_info)
        exempt = scan.operation == "CREATE" and is_made_by_kubernetes(obj)
        for policy in policies:
            if not policy.scope.may_cover(obj) or is_own(obj, self._find_run, policy.ref):
                continue
            context = Context(self._environment, scan.now, Deadline.after(SECONDS_TO_DECIDE))
            items = (
                _exempt(obj, policy, context) if exempt else judge(policy, request, self._policy_set.waivers, context)
            )
            if items is not None:
                scan.add(policy.ref, own_namespace(obj), uid_of(obj), items)


def _exempt(obj: Json, policy: Policy, context: Context) -> list[Item] | None:
    with suppress(ReadError):
        if policy.scope.covers(obj, namespace_labels_from(context)):
            return [Item(Result.SKIPPED, reference(obj), policy.ref, "", _NEVER_GATED)]
    return None
