"""The decision that applying or deleting manifests would get, short of the checks that only a run can carry out."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from webhook.admission.decide import decide
from webhook.admission.decision import Effect, Finding, Verdict
from webhook.checks.context import Context, Environment
from webhook.kube.errors import KindNotServed, ReadError
from webhook.kube.selection import Reader, Selection
from webhook.meta.clock import Deadline
from webhook.meta.objects import NAMESPACE, Json, describe, dig, kind_of, name_of, namespace_of, own_namespace
from webhook.offline.cluster import as_stored
from webhook.offline.files import is_policy
from webhook.offline.policies import PolicySet
from webhook.offline.requests import (
    SECONDS_TO_DECIDE,
    decide_policy_deletion,
    replacing,
    require_namespace,
    require_version,
)
from webhook.policy.compiled import Policy
from webhook.policy.matching import find_matches
from webhook.policy.request import Request, reference


@dataclass(frozen=True, slots=True)
class Preview:
    request: Request
    verdict: Verdict
    reasons: list[str]
    warnings: list[str]
    not_run: dict[Finding, str]
    """Each with the noun for its kind of check, such as `Job`."""
    notes: list[str]

    def lines(self) -> list[str]:
        return [
            f"{self.verdict}: {self.request.operation} {describe(self.request.target)}",
            *(f"  {reason}" for reason in self.reasons),
            *(f"  warning: {warning}" for warning in self.warnings),
            *(f"  {noun} not run: {_check_name(finding)}" for finding, noun in self.not_run.items()),
            *(f"  note: {note}" for note in self.notes),
        ]

    def to_json(self) -> Json:
        return {
            "operation": self.request.operation,
            "target": reference(self.request.target).to_json(),
            "decision": self.verdict,
            "message": "\n".join(self.reasons),
            "warnings": self.warnings,
            "jobsNotRun": [
                {"policy": str(finding.policy), "check": finding.check, "target": finding.target.to_json()}
                for finding in self.not_run
            ],
            "notes": self.notes,
        }


def denying_dry_runs(obj: Json) -> Json:
    """A preview is decided as a dry run, but tells what a real request would get."""
    return obj | {"spec": obj["spec"] | {"onDryRun": "Deny"}} if is_policy(obj) else obj


class WithNewNamespaces:
    """A Reader that also knows the Namespaces that the manifests create."""

    def __init__(self, reader: Reader, manifests: Sequence[Json]) -> None:
        self._reader = reader
        self._new = {name_of(obj): as_stored(obj, False, "") for obj in manifests if kind_of(obj) == NAMESPACE}

    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        found = self._reader.select(selection, timeout)
        if not found and selection.name in self._new and selection == Selection(*NAMESPACE, name=selection.name):
            return [self._new[selection.name]]
        return found

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        return self._reader.definition(selection, timeout)


@dataclass(frozen=True)
class Previewer:
    policy_set: PolicySet
    environment: Environment
    stored: Reader
    """What exists before any of the manifests is applied."""
    is_namespaced: Callable[[Json], bool | None]
    namespace: str
    user_info: Json
    now: datetime

    def preview(self, manifest: Json, *, delete: bool) -> Preview:
        """Raises InputError, or ReadError if what exists cannot be read."""
        request, notes = self._request(manifest, delete)
        context = Context(self.environment, self.now, Deadline.after(SECONDS_TO_DECIDE))
        policies = self.policy_set.policies
        if deletion := decide_policy_deletion(request, policies, context):
            reasons = [deletion.message] if deletion.message else []
            return Preview(request, deletion.verdict, reasons=reasons, warnings=[], not_run={}, notes=notes)
        require_version(request.target, policies)
        require_namespace(request.target, policies, context)
        decision = decide(request, lambda: policies, self.policy_set.waivers, context)
        if busy := decision.having(Effect.WAITING):  # a dry run waits for nothing but an API server that is busy
            raise ReadError(f"{busy[0]}. Repeat the command")

        not_run = {finding: noun for finding in decision.having(Effect.NOT_RUN) if (noun := self._left_out(finding))}
        holds = [finding for finding in decision.having(Effect.NOT_RUN) if finding not in not_run]
        denials = decision.having(Effect.DENIED)
        if not decision.findings and not decision.checks_timed and not self._is_gated(request, context):
            notes.append(f"no policy gates this request{self._why_ungated(request)}")
        notes += self._about_unchanged(request, context)
        if not denials and decision.having(Effect.AUDITED, Effect.WARNED):
            notes.append("a check does not pass, and with the action Deny that would stop this request")
        if not delete and any("no such" in found.text and "could not be judged" in found.text for found in denials):
            notes.append("the manifest was judged as written, without the defaults that the API server fills in")
        if any(finding.blocked for finding in denials):
            notes.append("something could not be read from here; the webhook reads with its own rights and network")
        return Preview(
            request,
            Verdict.DENY if denials else Verdict.WAIT if holds else Verdict.ADMIT,
            reasons=list(map(str, [*denials, *holds])),
            warnings=[str(found) for found in decision.findings if found.effect not in (Effect.DENIED, Effect.NOT_RUN)],
            not_run=not_run,
            notes=notes,
        )

    def _request(self, manifest: Json, delete: bool) -> tuple[Request, list[str]]:
        notes = []
        namespaced = self.is_namespaced(manifest)
        if namespaced is None and not namespace_of(manifest):
            notes.append(f"{manifest['kind']} was taken to be cluster-scoped; if it is not, pass --namespace")
        new = as_stored(manifest, namespaced, self.namespace)
        # The webhook sees a deleted object in its policy's version, whichever the client names.
        version = self._judged_version(new) if delete else reference(new).version
        old = self._stored(new, version) if dig(manifest, "metadata", "name") else None
        request = partial(Request, user_info=self.user_info, dry_run=True, preview=True)
        if delete:
            if not old:
                notes.append("it does not exist, so the manifest stands in for it")
            return request("DELETE", old or new), notes
        return (request("UPDATE", replacing(old, new), old) if old else request("CREATE", new)), notes

    def _judged_version(self, obj: Json) -> str:
        covering = (policy for policy in self.policy_set.policies if policy.scope.may_cover(obj))
        return next(filter(None, (policy.scope.version(kind_of(obj)) for policy in covering)), "")

    def _stored(self, obj: Json, version: str) -> Json | None:
        selection = Selection(*kind_of(obj), version, namespace=namespace_of(obj), name=name_of(obj))
        try:
            return next(iter(self.stored.select(selection, SECONDS_TO_DECIDE)), None)
        except KindNotServed:
            return None  # its CRD may be among the manifests

    def _left_out(self, finding: Finding) -> str | None:
        """What to call the finding's check, if a preview does not carry it out."""
        policy = self.policy_set.cached(finding.policy)
        check = policy.check(finding.phase, finding.check) if policy else None
        return check.noun if check and (check.remembered or check.side_effect) else None

    def _is_gated(self, request: Request, context: Context) -> bool:
        return any(find_matches(policy, request, context, called=False) for policy in self.policy_set.policies)

    def _about_unchanged(self, request: Request, context: Context) -> list[str]:
        """Without these notes, an Admit for an unchanged object would look as if the object had passed the checks."""
        if request.operation != "UPDATE":
            return []
        namespace = own_namespace(request.target)
        return [
            f"policy {policy.ref} ran no check, because this is no change to the stored object. "
            f"To see whether that passes: holdfast scan {f'-n {namespace}' if namespace else '-A'}"
            for policy in self.policy_set.policies
            if _sees_no_deploy(policy, request, context)
        ]

    def _why_ungated(self, request: Request) -> str:
        old = request.old_target
        same = old and not any(policy.revisions.differ(old, request.target) for policy in self.policy_set.policies)
        return ": the revision is unchanged" if same else ""


def _sees_no_deploy(policy: Policy, update: Request, context: Context) -> bool:
    """Whether the policy would check the object if it were new, but not in this update."""
    with suppress(ReadError):
        matches = partial(find_matches, policy, context=context, called=False)
        return bool(matches(replace(update, operation="CREATE", old_target=None))) and not matches(update)
    return False


def _check_name(finding: Finding) -> str:
    return f"policy {finding.policy}, check {finding.check}" + (f", for {finding.target}" if finding.cascade else "")
