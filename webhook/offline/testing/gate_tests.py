"""Reading a GateTest and the files that it names, and running its cases."""

import time
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from webhook.api.run import Result
from webhook.api.schema import schema_of
from webhook.checks.check import outcome_key
from webhook.checks.context import Environment
from webhook.checks.location import FieldError, Location
from webhook.checks.location import Path as FieldPath
from webhook.checks.own_objects import WithoutOwnObjects
from webhook.checks.shape import refuse_repeats
from webhook.languages.health import HealthRules
from webhook.languages.lua import LuaPool
from webhook.meta.clock import system_clock
from webhook.meta.documents import Document
from webhook.meta.objects import Json
from webhook.offline.cluster import OfflineCluster
from webhook.offline.files import (
    BAD_INPUT,
    InputError,
    beside,
    is_policy,
    located,
    objects_in,
    read_all,
    why_not_an_object,
)
from webhook.offline.metrics import GivenMetrics
from webhook.offline.policies import PolicySet, valid_policies_and_waivers
from webhook.offline.requests import replacing, user_info
from webhook.offline.responses import GivenResponses
from webhook.offline.testing.model import Case, CheckOutcome, GateTest
from webhook.offline.testing.results import CaseResult
from webhook.offline.testing.scenario import Actual, Scenario
from webhook.policy.request import Operation, Request
from webhook.policy.validation import validation_problems


class GateTestFile:
    """Raises InputError or DocumentError for a fault that all of its cases share."""

    def __init__(self, document: Document, lua: LuaPool, health: HealthRules) -> None:
        self._document = document
        self._lua = lua
        self._health = health
        self._test = test = _parse(document)
        policies = valid_policies_and_waivers(self._objects(test.policies, ("policies",)))
        if not any(map(is_policy, policies)):
            raise located(document, FieldError(("policies",), "there is no GatePolicy here"))
        state = self._objects(test.state, ("state",))
        self._state = [found.value for found in state]
        self._policies_and_waivers = [*valid_policies_and_waivers(state), *policies]
        self._policy_set = PolicySet.of(self._policies_and_waivers)

    def run(self) -> Iterator[CaseResult]:
        for index, case in enumerate(self._test.cases):
            differences, error, started = [], "", time.perf_counter()
            try:
                differences = list(self._play(case, ("cases", index)).differences(case.expect))
            except BAD_INPUT as cause:
                error = str(cause)
            line, seconds = self._document.line_of(("cases", index)), time.perf_counter() - started
            yield CaseResult(
                self._document.source, line, case.name, differences=differences, error=error, seconds=seconds
            )

    def _play(self, case: Case, at: FieldPath) -> Actual:
        found = self._objects(case.state, (*at, "state"))
        own = valid_policies_and_waivers(found)
        objects = [*self._policies_and_waivers, *own]
        policy_set = PolicySet.of(objects) if own else self._policy_set
        policy_set.refuse_problems()
        policy_set.refuse_unknown_metrics(case.metrics)
        policy_set.refuse_unknown_responses(case.responses)
        outcomes = case.outcomes | case.jobs
        policy_set.refuse_unknown_outcomes([*outcomes, *(case.expect.started or case.expect.jobs or ())])
        policy_set.refuse_unknown_clusters(case.clusters)

        remotes: dict[str, OfflineCluster | None] = {}
        for name, remote in case.clusters.items():
            there = self._objects(remote.state, (*at, "clusters", name, "state"))
            remotes[name] = None if remote.unreachable else OfflineCluster(document.value for document in there)
            policy_set.refuse_unknown_outcomes(remote.outcomes)
            outcomes |= {outcome_key(name, check): stated for check, stated in remote.outcomes.items()}
            if remote.unreachable:
                outcomes[outcome_key(name)] = CheckOutcome(result="Error", message="the cluster cannot be reached")
        cluster = OfflineCluster([*self._state, *(document.value for document in found)], clusters=remotes)
        metrics = GivenMetrics(case.metrics)
        endpoints = GivenResponses({name: response.answer() for name, response in case.responses.items()})
        scenario = Scenario(
            self._request(case, (*at, "request"), cluster),
            PolicySet.of(map(_without_pre_delete_checks, objects)) if case.phase == "PostDelete" else policy_set,
            cluster=cluster,
            environment=Environment(WithoutOwnObjects(cluster), metrics, self._lua, self._health, endpoints=endpoints),
            outcomes={name: (Result(stated.result), stated.message) for name, stated in outcomes.items()},
            now=case.now or self._test.now or system_clock(),
        )
        if case.phase:
            return scenario.after_delete() if case.phase == "PostDelete" else scenario.after_deploy()
        earlier = self._objects(case.healthy_revisions, (*at, "healthyRevisions"))
        return scenario.decide([cluster.as_stored(document.value) for document in earlier])

    def _request(self, case: Case, at: FieldPath, cluster: OfflineCluster) -> Request:
        asked = case.request
        new = self._only_object(asked.object, (*at, "object"), cluster)
        old = self._only_object(asked.old_object, (*at, "oldObject"), cluster) if asked.old_object else None
        usual: Operation = "DELETE" if case.phase == "PostDelete" else "UPDATE" if old else "CREATE"
        user = user_info(asked.user, asked.groups)
        return Request(
            asked.operation or usual, replacing(old, new) if old else new, old, user_info=user, dry_run=asked.dry_run
        )

    def _only_object(self, source: str | Json, at: FieldPath, cluster: OfflineCluster) -> Json:
        found = self._load(source, at)
        if len(found) != 1:
            raise located(self._document, FieldError(at, f"must be one object, not {len(found)}"))
        obj = found[0].value
        cluster.learn_kinds([obj])
        return cluster.as_stored(obj)

    def _objects(self, sources: Sequence[str | Json], at: FieldPath) -> list[Document]:
        return [found for index, source in enumerate(sources) for found in self._load(source, (*at, index))]

    def _load(self, source: str | Json, at: FieldPath) -> list[Document]:
        if isinstance(source, str):
            return objects_in(read_all([beside(self._document.source, source)]))
        inline = self._document.embedded(source, at)
        if problem := why_not_an_object(source):
            raise located(inline, problem)
        return objects_in([inline])


def _without_pre_delete_checks(obj: Json) -> Json:
    return obj | {"spec": obj["spec"] | {"preDeleteChecks": []}} if is_policy(obj) else obj


def _parse(document: Document) -> GateTest:
    location = Location()
    try:
        test = GateTest.model_validate(document.value)
        refuse_repeats([case.name for case in test.cases], location.at("cases"))
    except ValidationError as error:
        location.problems.extend(validation_problems(error, schema_of(GateTest)))
    if location.problems:
        raise InputError("\n".join(str(located(document, problem)) for problem in location.problems))
    return test
