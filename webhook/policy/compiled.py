"""A GatePolicy or a Gate, compiled once for each generation."""

from contextlib import suppress
from datetime import timedelta

from pydantic import ValidationError

from webhook.api import names
from webhook.api.check import Check
from webhook.api.policy import (
    CHECK_LISTS,
    Gate,
    GateMatch,
    GatePolicy,
    GatePolicySpec,
    GateSpec,
    PolicyMatch,
    WaiverLimits,
)
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase
from webhook.api.schema import schema_of
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Variables
from webhook.checks.kinds import compile_check
from webhook.checks.location import FieldError, Location
from webhook.checks.redaction import redact
from webhook.checks.shape import refuse_repeats
from webhook.languages.cel import Template, VariableScope
from webhook.languages.errors import EvaluationError, UnreadError
from webhook.meta.digest import digest
from webhook.meta.objects import Json, dig, name_of, uid_of
from webhook.policy.actions import Actions
from webhook.policy.confinement import confine
from webhook.policy.identities import own_namespaces
from webhook.policy.notify import check_notify
from webhook.policy.release import ReleaseTemplate, check_release
from webhook.policy.revision import Pointer, Revisions, parse_pointer
from webhook.policy.scope import Scope
from webhook.policy.teams import Teams
from webhook.policy.templates import FindTemplate, MissingTemplateError, compile_use, no_templates
from webhook.policy.validation import validation_problems
from webhook.policy.variables import with_variables

MAX_NAME_LENGTH = 63
MAX_RECORD_LENGTH = 1024

_VALID_FOR = {Phase.PRE_DEPLOY: timedelta(hours=2), Phase.PRE_DELETE: timedelta(minutes=20)}
_INCLUDABLE = ("labels", "annotations", "ownerReferences", "finalizers")


class Policy:
    """Compiling never raises. A policy with `problems` still has its match and its phases, so it can deny them."""

    def __init__(
        self,
        obj: Json,
        system_namespace: str = names.SYSTEM_NAMESPACE,
        teams: Teams | None = None,
        find_template: FindTemplate = no_templates,
    ) -> None:
        """Without `teams`, as in a command that cannot know the cluster's settings, a Gate may name any host."""
        self.name = name_of(obj)
        self.ref = PolicyRef.of(obj)
        self.uid = uid_of(obj)
        self.generation: int = dig(obj, "metadata", "generation", default=0)
        self.system_namespace = system_namespace
        self._teams = teams
        root = Location(scope=VariableScope(policy=self.ref)) if self.ref.namespace else Location()
        self.problems = root.problems
        self.warnings = root.warnings
        self.spec = spec = _parse(obj, root)
        if len(self.name) > MAX_NAME_LENGTH:
            root.at("metadata", "name").report(f"must be at most {MAX_NAME_LENGTH} characters")
        if (home := self.ref.namespace) in own_namespaces(system_namespace):
            root.at("metadata", "namespace").report("nothing in Holdfast's own namespaces is gated")

        location = with_variables(root.at("spec"), spec.variables)
        self.phases = frozenset(phase for phase, field in CHECK_LISTS.items() if dig(obj, "spec", field))
        self.sticky = Phase.PRE_DELETE in self.phases if spec.match.sticky is None else spec.match.sticky
        if not (self.phases or self.sticky or self.problems):
            location.report(f"has no checks: add one of {', '.join(CHECK_LISTS.values())}")
        self.scope = Scope(spec.match, system_namespace, location.at("match"), home)
        self.overrides, waivers = (spec.overrides, spec.waivers) if isinstance(spec, GatePolicySpec) else ([], None)
        self.actions = Actions(spec.action, self.overrides, location.at("overrides"))
        self.waiver_limits = waivers or WaiverLimits()
        if self.waiver_limits.max_duration == timedelta():
            location.at("waivers", "maxDuration").report("must be more than 0s; to refuse waivers, set allowed: false")
        self.revisions = Revisions(
            _pointers(spec.ignore_fields, location.at("ignoreFields")),
            _pointers(spec.include_fields, location.at("includeFields"), only_metadata=True),
        )
        used = {check.use.template for phase in Phase for check in spec.checks(phase) if check.use}
        self.templates = {name: find_template(name) for name in sorted(used)}
        """Each GateTemplate that it uses, as it was compiled in, or None if there is none of that name."""
        self._source = obj if used else None
        self.stamp = f"{self.uid}.{digest(*_generations(self.templates))}" if used else self.uid
        """With the generation, this changes whenever the policy or one of its templates does."""
        self.checks = {phase: self._compile_checks(phase, location.at(field)) for phase, field in CHECK_LISTS.items()}
        check_notify(spec.notify, home, teams, location.at("notify"))
        self.release = ReleaseTemplate(spec.release, location.at("release")) if spec.release else None
        if spec.release:
            check_release(spec.release, self.scope.kinds, self.checks, location.at("release"))
        self.uses_runs = self.may_deny and any(
            check.takes_time for phase in Phase if phase.gates for check in self.checks[phase]
        )
        """Whether a request may have to wait for a run of this policy."""
        self._record = {
            key: template
            for key, text in spec.record.items()
            if (template := location.at("record", key).compile(Template, text, location.scope))
        }
        self.record_reads = location.at("record").reads() | location.at("release").reads()
        """What filling in `record` may read, through `release` too."""
        self.reads = {
            phase: self.record_reads.union(
                location.at(field).reads(), *(check.input_reads for check in self.checks[phase])
            )
            for phase, field in CHECK_LISTS.items()
        }
        """All that its expressions and scripts may read in each phase."""

    def _compile_checks(self, phase: Phase, location: Location) -> list[CompiledCheck]:
        def compile_written(check: Check, at: Location) -> CompiledCheck:
            if self.ref.namespace:
                confine(check, self.ref.namespace, self._teams, at)
            return compile_check(check, phase, at)

        checks = self.spec.checks(phase)
        refuse_repeats([check.name for check in checks], location)
        return [
            compile_use(check, self.templates[check.use.template], location.at(index), compile_written)
            if check.use
            else compile_written(check, location.at(index))
            for index, check in enumerate(checks)
        ]

    def with_templates(self, find_template: FindTemplate) -> "Policy":
        """Itself, unless one of its templates has changed."""
        found = {name: find_template(name) for name in self.templates}
        if self._source is None or _generations(found) == _generations(self.templates):
            return self
        return Policy(self._source, self.system_namespace, self._teams, found.get)

    @property
    def errors(self) -> list[FieldError]:
        """Its problems, other than a template that is missing."""
        return [problem for problem in self.problems if not isinstance(problem, MissingTemplateError)]

    @property
    def missing_templates(self) -> list[FieldError]:
        return [problem for problem in self.problems if isinstance(problem, MissingTemplateError)]

    @property
    def may_deny(self) -> bool:
        """In some namespace. What a failure does to one request is its Match's `action`."""
        return self.actions.strictest_anywhere == "Deny"

    @property
    def tracks_deploys(self) -> bool:
        return not self.problems and (Phase.POST_DEPLOY in self.phases or self.spec.allow_rollback)

    def cascades(self, phase: Phase) -> bool:
        if self.scope.home and phase is Phase.POST_DELETE:
            return False  # a Gate goes with its Namespace, so nothing would be left to run these
        has_cascading_check = any(check.source.cascade for check in self.checks[phase])
        return phase in self.phases and (bool(self.problems) or has_cascading_check)

    def check(self, phase: Phase, name: str) -> CompiledCheck | None:
        return next((check for check in self.checks[phase] if check.name == name), None)

    def is_waivable(self, phase: Phase, check: str = "") -> bool:
        """Without `check`, whether all of that phase's are. A Gate's are, so that no team can bind an admin."""
        return bool(self.ref.namespace) or all(each.waivable for each in self.checks[phase] if check in ("", each.name))

    def valid_for(self, phase: Phase) -> timedelta | None:
        if not phase.gates:
            return None
        return _VALID_FOR[phase] if self.spec.valid_for is None else self.spec.valid_for

    def with_release(self, variables: Variables, phase: Phase) -> Variables:
        """Adds `release`, which is null if the policy has none, or if it cannot be filled in for this target."""
        release: Json | UnreadError | None
        try:
            release = self.release.fill(variables, phase).to_json() if self.release else None
        except UnreadError as error:  # null would tell a `when` that the target is in no release
            release = error
        except EvaluationError:
            release = None
        return {**variables, "release": release}

    def record(self, variables: Variables) -> dict[str, str]:
        """Raises EvaluationError."""
        record = {}
        for key, template in self._record.items():
            try:
                record[key] = template.fill(redact(variables))
            except EvaluationError as error:
                raise error.within(f"record.{key}") from None
            if len(record[key]) > MAX_RECORD_LENGTH:
                raise EvaluationError(f"record.{key} is longer than {MAX_RECORD_LENGTH} characters")
        return record


def _parse(obj: Json, root: Location) -> GateSpec:
    model: type[Gate | GatePolicy] = Gate if obj.get("kind") == "Gate" else GatePolicy
    spec, match = (GateSpec, GateMatch) if model is Gate else (GatePolicySpec, PolicyMatch)
    try:
        return model.model_validate({key: value for key, value in obj.items() if key != "status"}).spec
    except ValidationError as error:
        root.problems.extend(validation_problems(error, schema_of(model)))
    # Keep what says whom to deny, and how: an Audit policy must not start denying because it is broken.
    basics = ("match", "action", "onDryRun", "failurePolicy", "deletionProtection")
    for fields in ((*basics, "overrides", "waivers"), basics, ("match",)):
        with suppress(ValidationError):
            return spec.model_validate({name: dig(obj, "spec", name) for name in fields})
    return spec.model_construct(match=match.model_construct(resources=[]))  # type: ignore[call-arg]


def _generations(templates: dict[str, Json | None]) -> list[object]:
    return [each and [uid_of(each), dig(each, "metadata", "generation")] for each in templates.values()]


def _pointers(texts: list[str], location: Location, *, only_metadata: bool = False) -> list[Pointer]:
    pointers = []
    for index, text in enumerate(texts):
        pointer = location.at(index).compile(parse_pointer, text)
        if pointer and only_metadata and pointer[:2] not in [("metadata", field) for field in _INCLUDABLE]:
            location.at(index).report(f"must be under /metadata/ and one of {', '.join(_INCLUDABLE)}")
        elif pointer:
            pointers.append(pointer)
    return pointers
