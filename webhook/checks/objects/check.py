"""The check that judges its target, selected objects or metrics by rules."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from webhook.api.check import Check
from webhook.api.run import Phase
from webhook.checks.context import Context, Environment, Variables
from webhook.checks.fleet.entries import summary, why_no_clusters
from webhook.checks.fleet.template import in_cluster, reads_cluster
from webhook.checks.fleet.threads import side_by_side
from webhook.checks.judged import JudgedCheck, read_of_target
from webhook.checks.location import Location
from webhook.checks.objects.expectation import combine, would_pass
from webhook.checks.objects.queries import Queries
from webhook.checks.objects.rules import Rules
from webhook.checks.objects.selection import SelectionTemplate, describe_selection
from webhook.checks.outcome import PASSED, SKIPPED, Outcome, State, errored, failed
from webhook.checks.shape import refuse_repeats, refuse_templates, written_fields
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import KindNotServed, ReadError
from webhook.kube.selection import Selection
from webhook.languages.cel import FieldPath
from webhook.languages.errors import EvaluationError
from webhook.meta.objects import Json

_NEED_A_KIND = (
    "group",
    "version",
    "namespace",
    "labelFilters",
    "resourceName",
    "whenEmpty",
    "cached",
    "clusters",
    "clusterSelector",
)
_NEVER_FILLED = ("group", "version", "kind", "metricSource")
_RULES = {"script", "require", "evaluateCEL", "requireHealthy"}

_Metrics = dict[str, float] | Outcome
"""The values, or the check's outcome if they cannot be had."""


class ObjectCheck(JudgedCheck):
    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        super().__init__(check, phase, location)
        _check_shape(check, phase, location)
        self.selection = SelectionTemplate(check, location) if check.kind else None
        self.queries = Queries(check, check.metric_source, location) if check.metric_source else None
        self.rules = Rules(check, location)
        parts = (self.selection, self.queries, self.rules)
        self.input_reads = frozenset(self.input_path(path) for part in parts if part for path in part.reads)
        self.rule_reads = frozenset(map(self.input_path, self.rules.rule_reads))
        # Before and after a delete, "all of them" holds for none, as in Sveltos. "One of them" never does.
        by_default = check.expect == "None" or (check.expect == "All" and phase.deletes)
        self._passes_when_empty = by_default if check.when_empty is None else check.when_empty == "Pass"

    def input_path(self, path: FieldPath) -> FieldPath:
        return path if self.selection else read_of_target(path)

    def filled(self, variables: Variables) -> Json:
        reads = [path for part in (self.selection, self.queries) if part for path in part.reads]
        return self.fleet.filled(variables, reads, self._fill) if self.fleet else self._fill(variables)

    def _fill(self, variables: Variables) -> Json:
        selections = [describe_selection(self.selection.fill(variables))] if self.selection else []
        # Stored keys digest exactly this shape.
        return {
            "job": None,
            "selections": selections * max(1, len(self.source.clusters)),
            "queries": self.queries and self.queries.fill(variables),
        }

    def judge(self, variables: Variables, context: Context) -> Outcome:
        if self.fleet is None:
            return self._judge_in(None, variables, context)
        try:
            clusters = self.fleet.choose(variables, context.select)
        except (EvaluationError, ReadError) as error:
            return why_no_clusters(error)
        if not clusters:
            return failed(self.fleet.why_empty(variables))
        return worst(self.judge_clusters(clusters, variables, context))

    def judge_clusters(
        self, clusters: Sequence[RemoteCluster], variables: Variables, context: Context
    ) -> dict[str, Outcome]:
        """The outcome in each cluster, by name. All are read at once, and then judged in turn."""
        assert self.fleet and self.selection  # noqa: PT018
        outcomes: dict[str, Outcome] = {}
        selections = []
        for cluster in clusters:
            there = in_cluster(variables, cluster.name)
            try:
                if self.fleet.skips(there):
                    outcomes[cluster.name] = SKIPPED
                else:
                    selections.append(replace(self.selection.fill(there), cluster=cluster))
            except EvaluationError as error:
                outcomes[cluster.name] = errored(error)

        def read(selection: Selection) -> None:
            with suppress(ReadError):
                context.select(selection)

        side_by_side(read, selections)
        shared = None if self.queries and reads_cluster(self.queries.reads) else self._metrics(variables, context)
        return {
            cluster.name: outcomes.get(cluster.name)
            or self._judge_in(cluster, in_cluster(variables, cluster.name), context, shared)
            for cluster in clusters
        }

    def _metrics(self, variables: Variables, context: Context) -> _Metrics:
        try:
            return self.queries.run(variables, context) if self.queries else {}
        except EvaluationError as error:
            return errored(error)
        except ReadError as error:
            return self.unreadable(error, context, remote=True)

    def _judge_in(
        self, cluster: RemoteCluster | None, variables: Variables, context: Context, metrics: _Metrics | None = None
    ) -> Outcome:
        try:
            selection = self.selection.fill(variables) if self.selection else None
        except EvaluationError as error:
            return errored(error)
        if metrics is None:
            metrics = self._metrics(variables, context)
        if isinstance(metrics, Outcome):
            return metrics
        variables = {**variables, "metrics": metrics}
        if selection is None:
            return self._judge_objects([variables["target"]], variables, context)
        return self._judge_selection(replace(selection, cluster=cluster) if cluster else selection, variables, context)

    @property
    def watchable(self) -> bool:
        return not self.queries and ("now",) not in self.rules.reads

    def watched(self, variables: Variables) -> tuple[Selection, ...]:
        try:
            return (self.selection.fill(variables),) if self.selection else ()
        except EvaluationError:
            return ()

    def depends_only_on_object(self, environment: Environment) -> bool:
        """Whether an object's outcome holds until that object changes. Lua's `math.random` always starts alike."""
        source = self.source
        timed = source.require_healthy and environment.health.reads_clock(source.group, source.kind)
        return self.rules.reads_only_object and not timed

    def passes_given(self, states: Iterable[State]) -> bool:
        return would_pass(self.source.expect, states, when_empty=self._passes_when_empty)

    def _judge_selection(self, selection: Selection, variables: Variables, context: Context) -> Outcome:
        cache = context.environment.cache if self.source.cached else None
        if cache and cache.passes(self.digest, selection, variables, context):
            return PASSED
        try:
            objects = context.select(selection)
        except KindNotServed as error:
            # Only if written out, so that a typo opens no gate.
            return PASSED if self.source.when_empty == "Pass" else self.unreadable(error, context, remote=False)
        except ReadError as error:
            return self.unreadable(error, context, remote=selection.cluster is not None)
        if objects:
            return self._judge_objects(objects, variables, context, selection.cluster)
        return self._judge_empty(selection, variables)

    def _judge_empty(self, selection: Selection, variables: Variables) -> Outcome:
        if self._passes_when_empty:
            return PASSED
        # With `expect: None`, the author's messages are about objects that exist.
        message = "" if self.source.expect == "None" else self.rules.message_without_object(variables)
        return failed(f"found no {describe_selection(selection)}" + (message and f": {message}"))

    def _judge_objects(
        self, objects: Sequence[Json], variables: Variables, context: Context, cluster: RemoteCluster | None = None
    ) -> Outcome:
        outcomes = self.rules.judge(objects, variables, context, cluster)
        return combine(self.source.expect, objects, outcomes, has_rules=not self.rules.is_empty)


def worst(by_cluster: dict[str, Outcome]) -> Outcome:
    """Each cluster must pass."""
    outcomes = by_cluster.values()
    if all(outcome.admits for outcome in outcomes):
        message = summary([(name, outcome.message) for name, outcome in by_cluster.items() if outcome.message])
        return Outcome(State.PASS, message, blocked=any(outcome.blocked for outcome in outcomes))
    reported = [outcome for outcome in outcomes if not outcome.admits]
    return Outcome(
        State.FAIL if any(outcome.state is State.FAIL for outcome in reported) else reported[0].state,
        summary([(name, outcome.message) for name, outcome in by_cluster.items() if not outcome.admits]),
        blocked=any(outcome.blocked for outcome in outcomes),
        busy=all(outcome.busy for outcome in reported),
    )


def _check_shape(check: Check, phase: Phase, location: Location) -> None:
    written = written_fields(check)
    refuse_templates({name: written[name] for name in _NEVER_FILLED if name in written}, location)
    if check.cached and phase is not Phase.PRE_DEPLOY:
        location.at("cached").report("applies only to preDeployChecks; every other check reads live")
    if check.cached and check.has_clusters:
        location.at("cached").report("cannot be combined with clusters; other clusters are read live")
    if check.status_optional and not check.require_healthy and phase is not Phase.POST_DEPLOY:
        location.at("statusOptional").warn("has no effect without requireHealthy")
    has_rule = bool(_RULES & written.keys())
    if not check.kind:
        for name in _NEED_A_KIND:
            if name in written:
                location.at(name).report("needs a kind to select")
    if not has_rule and (check.metric_queries or not check.kind):
        location.report("judges nothing: add script, require, evaluateCEL or requireHealthy, or make it a jobCheck")
    if check.metric_queries and not check.metric_source:
        location.at("metricQueries").report("needs a metricSource")
    if check.metric_source and not check.metric_queries:
        location.at("metricSource").report("needs metricQueries")
    refuse_repeats([query.name for query in check.metric_queries], location.at("metricQueries"))
