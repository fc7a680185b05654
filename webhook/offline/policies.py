"""The policies and waivers that an offline decision is made with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.waiver import GateWaiver
from webhook.checks.check import CompiledCheck
from webhook.languages.cel import has_template
from webhook.meta.documents import Document
from webhook.meta.objects import Json, is_terminating, name_of, uid_of
from webhook.offline.files import GATE, TEMPLATE, WAIVER, InputError, is_policy, own_kind, read_all
from webhook.offline.lint import LINTED, lint
from webhook.policy.compiled import Policy


@dataclass(frozen=True, slots=True)
class PolicySet:
    policies: Sequence[Policy]
    waivers: Sequence[GateWaiver]

    @classmethod
    def of(cls, objects: Iterable[Json], system_namespace: str = names.SYSTEM_NAMESPACE) -> "PolicySet":
        """Of two with one name, the later wins. One that is being deleted is no longer in force."""
        latest = {(obj["kind"], PolicyRef.of(obj)): obj for obj in objects if not is_terminating(obj)}.values()
        templates = {name_of(obj): obj for obj in latest if obj["kind"] == TEMPLATE}
        return cls(
            [Policy(_with_uid(obj), system_namespace, find_template=templates.get) for obj in latest if is_policy(obj)],
            [_waiver(obj) for obj in latest if obj["kind"] == WAIVER],
        )

    def refuse_problems(self) -> None:
        """For policies from files. One that does not fit its templates would deny, and seem to work."""
        for policy in self.policies:
            if policy.templates and policy.problems:
                advice = "" if policy.errors else "; add the file that has it"
                raise InputError(f"policy {policy.ref}: {(policy.errors or policy.problems)[0]}{advice}")

    def cached(self, ref: PolicyRef) -> Policy | None:
        return next((policy for policy in self.policies if policy.ref == ref), None)

    live = cached

    def refuse_unknown_metrics(self, given: Iterable[str]) -> None:
        known = {query.name for check in self._checks() for query in check.source.metric_queries}
        _refuse_unknown("metric query", given, known)

    def refuse_unknown_outcomes(self, given: Iterable[str]) -> None:
        known = {check.name for check in self._checks() if check.remembered}
        _refuse_unknown("jobCheck, resourceCheck or approval", given, known)

    def refuse_unknown_responses(self, given: Iterable[str]) -> None:
        known = {check.name for check in self._checks() if check.source.http_check}
        _refuse_unknown("check with httpCheck", given, known)

    def refuse_unknown_clusters(self, given: Iterable[str]) -> None:
        """Any name may be meant where a selector or a template chooses."""
        listed = {remote.name for check in self._checks() for remote in check.source.clusters}
        if not (any(check.source.cluster_selector for check in self._checks()) or any(map(has_template, listed))):
            _refuse_unknown("cluster", given, listed)

    def _checks(self) -> list[CompiledCheck]:
        return [check for policy in self.policies for checks in policy.checks.values() for check in checks]


def given_policies(paths: Sequence[Path], namespace: str | None) -> list[Json]:
    """What `--policies` names."""
    given = valid_policies_and_waivers(in_namespace(read_all(paths), namespace))
    if paths and not any(map(is_policy, given)):
        raise InputError(f"found no GatePolicy in {', '.join(map(str, paths))}")
    return given


def in_namespace(found: list[Document], namespace: str | None) -> list[Document]:
    """Puts each Gate that names no namespace into this one, as kubectl would."""
    if not namespace:
        return found
    for document in found:
        if own_kind(document.value) == GATE and isinstance(metadata := document.value.get("metadata"), dict):
            metadata["namespace"] = metadata.get("namespace") or namespace
    return found


def valid_policies_and_waivers(found: Sequence[Document]) -> list[Json]:
    """The policies, templates and waivers among them. Raises InputError with all that `lint` would refuse."""
    if errors := [str(diagnostic) for diagnostic in lint(found).diagnostics if diagnostic.severity == "error"]:
        raise InputError("\n".join(errors))
    return [document.value for document in found if own_kind(document.value) in LINTED]


def _waiver(obj: Json) -> GateWaiver:
    try:
        return GateWaiver.model_validate(obj)
    except ValidationError:
        raise InputError(f"GateWaiver {name_of(obj)} is not valid; holdfast lint says why") from None


def _with_uid(policy: Json) -> Json:
    """Runs are keyed by it, so two policies must not share the empty one."""
    return policy | {"metadata": policy["metadata"] | {"uid": uid_of(policy) or str(PolicyRef.of(policy))}}


def _refuse_unknown(what: str, given: Iterable[str], known: set[str]) -> None:
    for name in given:
        if name not in known:
            hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, known, n=1))
            raise InputError(f"no policy has a {what} named {name}{hint}")
