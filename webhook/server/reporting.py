"""Turns a decision into events, and into annotations for the API server's audit log."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from webhook.admission.decision import Decision, Effect, Finding, Verdict
from webhook.api.policy import Failure
from webhook.api.reference import PolicyRef
from webhook.api.result import DELETE_RECORDED
from webhook.api.run import GateRun, Target
from webhook.meta.clock import Clock
from webhook.meta.objects import POD, Json, dig, kind_of, name_of, namespace_of
from webhook.meta.text import shorten
from webhook.policy.compiled import Policy
from webhook.policy.identities import is_built_in
from webhook.policy.request import Request, reference
from webhook.reporting.event import MAX_MESSAGE_LENGTH, Category, Event, RequestInfo, Sink
from webhook.reporting.sinks import Broadcaster
from webhook.server.answer import Answer

_FAILURES = (Effect.DENIED, Effect.WARNED, Effect.AUDITED, Effect.NOT_RECORDED)
_LET_THROUGH = (Effect.WAIVED, Effect.ROLLED_BACK, Effect.TOLERATED, Effect.FINISHING)
_ROUTINE = (Effect.WAITING, Effect.ROLLED_BACK)
_REFUSALS = (Effect.DENIED, Effect.WAITING)
_MAX_OWNERS = 4

Notify = Callable[[Request, Policy, Sequence[Event]], None]


def audit_annotations(decision: Decision) -> dict[str, str]:
    annotations = {"verdict": decision.verdict.value.lower()}
    if decision.findings:
        summary = "; ".join(
            f"{finding.effect} {finding.policy}/{finding.check} {finding.target}" for finding in decision.findings
        )
        annotations["findings"] = shorten(summary, MAX_MESSAGE_LENGTH)
    if decision.answered:
        annotations["runs"] = ",".join(run.name for run in decision.answered)
    return annotations


class Reporter:
    """A decision can hold findings of several policies. Each policy's webhook reports only its own."""

    def __init__(self, recorder: Sink, clock: Clock, notify: Notify = lambda *_: None) -> None:
        self._sink = Broadcaster(recorder)
        self._notify = notify
        self._clock = clock

    def started(self, request: Request, policy: Policy, decision: Decision) -> None:
        """Reported at once, because kubectl prints nothing while its request is held."""
        new = {run.name for run in decision.start}
        events = []
        for finding in decision.having(Effect.WAITING):
            if finding.policy == policy.ref and finding.run in new:
                event = self._event(request, policy, replace(finding, text=f"has started (run {finding.run})"))
                events.append(replace(event, category=Category.NOTICE))
        self._report(request, policy, events)

    def answered(
        self,
        request: Request,
        ref: PolicyRef,
        *,
        policy: Policy | None,
        decision: Decision,
        answer: Answer,
        seconds: float,
    ) -> None:
        """`policy` is None if it could not be read, or has been deleted."""
        review = _review(request, ref, answer, seconds)
        if decision.findings and not answer.message:
            review = replace(review, message="\n".join(map(str, decision.findings)))
        self._sink.record(review)
        for judged, phase, outcome, took in decision.checks_timed:
            self._sink.record(
                Event(
                    category=Category.CHECK,
                    policy=judged,
                    phase=phase,
                    target=review.target,
                    result=outcome.lower(),
                    seconds=took,
                )
            )
        if policy is None or request.dry_run or not (decision.findings or decision.answered or decision.records):
            return
        self._report(request, policy, list(self._events(request, policy, decision, answer.verdict)))
        if answer.verdict is Verdict.ADMIT:
            # Only sent: the run's own Events say as much, but not who used it.
            runs = [*decision.answered, *(() if decision.having(Effect.NOT_RECORDED) else decision.records)]
            self._notify(request, policy, [_admitted(request, run) for run in runs if run.policy == ref])

    def _events(self, request: Request, policy: Policy, decision: Decision, verdict: Verdict) -> Iterator[Event]:
        for finding in decision.findings:
            if finding.policy == policy.ref and _took_effect(finding, verdict):
                yield (event := self._event(request, policy, finding))
                if finding.effect in _REFUSALS and request.operation == "DELETE" and is_built_in(request.username):
                    yield from _for_owners(request.target, event, finding)
        if verdict is Verdict.ADMIT and not decision.having(Effect.NOT_RECORDED):
            for run in decision.records:
                if run.spec.target.namespace and not run.spec.cascade:
                    yield _delete_recorded(request, run)

    def _report(self, request: Request, policy: Policy, events: list[Event]) -> None:
        for event in events:
            self._sink.record(event)
        self._notify(request, policy, events)

    def deletion_answered(self, request: Request, policy: Policy, answer: Answer, seconds: float) -> None:
        """A refused delete of a protected policy leaves an Event, because `helm uninstall` hides the message."""
        event = _review(request, policy.ref, answer, seconds)
        if answer.verdict is not Verdict.ADMIT and not request.dry_run:
            denied = answer.verdict is Verdict.DENY
            event = replace(
                event, policy_uid=policy.uid, reason="DeletionProtected", warning=denied, topic=event.result
            )
            self._notify(request, policy, [event])
        self._sink.record(event)

    def policy_gone(self, request: Request, policy: Policy) -> None:
        message = (
            f"{request.operation.capitalize()} by {request.username}: policy {policy.ref} was deleted while it held "
            "this request. The client was told to try again, and is admitted then unless another policy gates it"
        )
        event = Event(
            category=Category.NOTICE,
            policy=policy.ref,
            policy_uid=policy.uid,
            target=reference(request.target),
            request=_request_info(request),
            reason="PolicyDeleted",
            message=message,
        )
        self._sink.record(event)

    def _event(self, request: Request, policy: Policy, finding: Finding) -> Event:
        failure = None
        if finding.effect in _FAILURES and not finding.run:  # the controller reports a run's failure
            failure = Failure(
                time=self._clock(),
                phase=finding.phase,
                target=finding.target,
                check=finding.check,
                effect=finding.effect.value,
                message=shorten(finding.text, MAX_MESSAGE_LENGTH),
            )
        # The Event is the record of who used a waiver, so one user's must not overwrite another's.
        who = f"{request.username} {finding.text}" if finding.effect is Effect.WAIVED else ""
        return Event(
            category=Category.FINDING,
            policy=policy.ref,
            policy_uid=policy.uid,
            phase=finding.phase,
            target=finding.target,
            run=finding.run,
            check=finding.check,
            waiver=finding.waiver,
            request=_request_info(request),
            result=finding.effect.value,
            reason=finding.effect.value,
            message=f"{request.operation.capitalize()} by {request.username}: {finding}",
            warning=finding.effect not in _ROUTINE,
            topic=f"{finding.phase} {finding.check} {who}",
            failure=failure,
        )


def _for_owners(dependent: Json, event: Event, finding: Finding) -> Iterator[Event]:
    """Nobody reads what the garbage collector is told. People look at the owner, which is what seems stuck."""
    about = reference(dependent)
    for owner in _owners(dependent):
        yield replace(
            event,
            category=Category.OWNER_NOTICE,
            target=owner,
            reason="DependentNotDeleted",
            message=f"Kubernetes cannot delete {about}: {finding}",
            topic=f"{about} {finding.effect}",
            failure=None,
        )


def _review(request: Request, policy: PolicyRef, answer: Answer, seconds: float) -> Event:
    return Event(
        category=Category.REVIEW,
        policy=policy,
        target=reference(request.target),
        request=_request_info(request),
        result=answer.verdict.value.lower(),
        message=answer.message,
        seconds=seconds,
    )


def _admitted(request: Request, run: GateRun) -> Event:
    text = f"admits it, because run {run.name} has passed" if run.spec.phase.gates else _will_check(run)
    return _about_run(request, run, "Admitted", text)


def _delete_recorded(request: Request, run: GateRun) -> Event:
    return _about_run(request, run, DELETE_RECORDED, _will_check(run))


def _will_check(run: GateRun) -> str:
    return f"will check it once it is gone (run {run.name})"


def _about_run(request: Request, run: GateRun, reason: str, text: str) -> Event:
    return Event(
        category=Category.NOTICE,
        policy=run.policy,
        policy_uid=run.spec.policy_uid,
        phase=run.spec.phase,
        target=run.spec.target,
        run=run.name,
        request=_request_info(request),
        reason=reason,
        message=f"{request.operation.capitalize()} by {request.username}: policy {run.policy} {text}",
        warning=False,
    )


def _owners(dependent: Json) -> Iterator[Target]:
    namespace = namespace_of(dependent)
    for ref in dig(dependent, "metadata", "ownerReferences", default=[])[:_MAX_OWNERS]:
        owner = reference(ref | {"metadata": {"namespace": namespace, "name": ref.get("name"), "uid": ref.get("uid")}})
        yield owner
        # With `whenScaled: Delete` a claim is owned by its Pod alone, which is gone. It is the StatefulSet that waits.
        # https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#persistentvolumeclaim-retention
        is_claim = kind_of(dependent) == ("", "PersistentVolumeClaim") and name_of(dependent).endswith(f"-{owner.name}")
        if is_claim and kind_of(ref) == POD and (replica := re.fullmatch(r"(.+)-[0-9]+", owner.name)):
            yield Target(group="apps", version="v1", kind="StatefulSet", namespace=namespace, name=replica[1])


def _request_info(request: Request) -> RequestInfo:
    return RequestInfo(uid=request.uid, operation=request.operation, user=request.username, dry_run=request.dry_run)


def _took_effect(finding: Finding, verdict: Verdict) -> bool:
    if finding.effect in _LET_THROUGH:
        return verdict is Verdict.ADMIT
    return verdict is Verdict.WAIT if finding.effect is Effect.WAITING else True
