"""The check that creates an object, and what the object must come to."""

from webhook.api.check import Check
from webhook.api.run import CheckStatus, GateRun, Phase
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.checks.location import Location
from webhook.checks.objects.health import health_of
from webhook.checks.objects.rules import holds, say_false, say_true
from webhook.checks.objects.script import describe_status
from webhook.checks.outcome import PASSED, Outcome, State, errored, failed, read_failed
from webhook.checks.resource.template import ManifestTemplate
from webhook.checks.shape import FLEET_FIELDS, check_duration, refuse_other_fields
from webhook.kube.errors import ReadError
from webhook.kube.selection import Selection
from webhook.languages.cel import Expression
from webhook.languages.errors import EvaluationError
from webhook.languages.health.status import DEGRADED
from webhook.meta.objects import Json, dig, kind_of, name_of, namespace_of, uid_of


class CompiledResourceCheck(CompiledCheck):
    field = "resourceCheck"
    noun = "resource check"
    remembered = True

    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        super().__init__(check, phase, location)
        assert check.resource_check
        refuse_other_fields(check, "resourceCheck", phase, location, FLEET_FIELDS)
        self.settings = settings = check.resource_check
        at = location.at("resourceCheck")
        check_duration(settings.timeout, at.at("timeout"))
        if settings.survives_namespace and phase is not Phase.PRE_DELETE:
            at.at("survivesNamespace").warn("has no effect outside preDeleteChecks")
        self.timeout = settings.timeout
        self.template = ManifestTemplate(settings.manifest, at.at("manifest"))
        self.leaves = (self.template.group, self.template.kind) if settings.keep and not self.fleet else None
        self._manifest_reads = at.at("manifest").reads()
        self._pass_when = _condition(settings.pass_when, at.at("passWhen"))
        self._fail_when = _condition(settings.fail_when, at.at("failWhen"))
        self.input_reads = frozenset(path for path in at.reads() if path[0] != "resource")

    def filled(self, variables: Variables) -> Json:
        return self.fleet.filled(variables, self._manifest_reads, self._fill) if self.fleet else self._fill(variables)

    def _fill(self, variables: Variables) -> Json:
        return {"manifest": self.template.fill(variables)}

    def why_futile(self, namespace: str, variables: Variables, context: Context) -> Outcome | None:
        template = self.template
        try:
            if self.fleet or self.settings.survives_namespace or template.namespace_for(variables) != namespace:
                return None
            definition = context.definition(Selection(template.group, template.kind))
        except EvaluationError as error:
            return errored(error)
        except ReadError as error:
            return read_failed(error)
        if dig(definition, "spec", "scope") == "Cluster":
            return None
        is_gate = context.policy and context.policy.namespace
        advice = "Set" if is_gate else "Create it in another namespace, or set"
        advice += " survivesNamespace: true if its data is kept elsewhere"
        return errored(f"its {template.kind} would be deleted with Namespace {namespace}. {advice}")

    def assess(self, obj: Json, variables: Variables, context: Context) -> Outcome:
        """Only Pass and Fail are final. An Error may well go: a new object has no status for a rule to read."""
        variables = {**variables, "resource": obj}
        try:
            if self._fail_when and holds(self._fail_when, variables):
                return failed(say_true(self._fail_when, variables))
            if self._pass_when and holds(self._pass_when, variables):
                return PASSED
            waiting = Outcome(State.PENDING, say_false(self._pass_when, variables)) if self._pass_when else None
        except EvaluationError as error:
            waiting = errored(error)
        if waiting and self._fail_when:
            return waiting
        try:
            health = health_of(obj, context, status_optional=False)
        except EvaluationError as error:
            return waiting or errored(error)
        described = describe_status(health.status, health.message)
        if health.status == DEGRADED and not self._fail_when:
            return failed(described)
        return waiting or (PASSED if health.is_healthy else Outcome(State.PENDING, described))

    @staticmethod
    def created(run: GateRun, status: CheckStatus, obj: Json) -> bool:
        """The run holds the random name before the object exists, and its UID just after."""
        record = status.resource
        if record is None or (record.keep and run.status.result.final):
            return False
        recorded = (record.group, record.kind), record.namespace, record.name
        is_that_one = record.uid == uid_of(obj) if record.uid else record.state == "Live"
        return is_that_one and recorded == (kind_of(obj), namespace_of(obj), name_of(obj))


def _condition(source: str | None, location: Location) -> Expression | None:
    return location.compile(Expression, source, location.scope.including("resource")) if source else None
