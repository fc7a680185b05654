"""GateTest: a file that says what policies should decide. It is never applied to a cluster."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, StrictBool, WithJsonSchema, model_validator

from webhook.api.base import Authored, Time
from webhook.endpoints import Answer
from webhook.meta.objects import Json
from webhook.offline.metrics import WORDS, Series, parse_series
from webhook.offline.requests import DEFAULT_USER


def _path_or_object(value: Any) -> Any:
    if not value or not isinstance(value, str | dict):
        raise ValueError("must be a path, or an object written out")
    return value


Source = Annotated[str | Json, PlainValidator(_path_or_object), WithJsonSchema({"type": ["string", "object"]})]
_NUMBERS = {"type": ["number", "array"], "items": {"type": "number"}}
MetricValue = Annotated[
    Series, PlainValidator(parse_series), WithJsonSchema({"oneOf": [_NUMBERS, {"enum": list(WORDS)}]})
]
Texts = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class CaseRequest(Authored):
    operation: Literal["CREATE", "UPDATE", "DELETE"] | None = None
    """By default UPDATE if there is an `oldObject`, and otherwise CREATE."""
    object: Source
    """The object that is deployed or deleted: a path, or the object itself."""
    old_object: Source | None = None
    """The stored object, for an UPDATE."""
    user: str = DEFAULT_USER
    """Who sends the request."""
    groups: list[str] = Field(default_factory=list)
    """That user's groups."""
    dry_run: StrictBool = False
    """Whether it is a dry run."""

    @model_validator(mode="after")
    def _old_object_goes_with_update(self) -> Self:
        if self.operation and (self.operation == "UPDATE") != (self.old_object is not None):
            raise ValueError("an UPDATE needs an oldObject, and no other operation takes one")
        return self


class CheckOutcome(Authored):
    result: Literal["Passed", "Failed", "Error", "Running"]
    """How the check ends, or that it has not."""
    message: str = ""
    """What the run says of it."""


class RemoteCluster(Authored):
    state: list[Source] = Field(default_factory=list)
    """The objects in that cluster."""
    unreachable: StrictBool = False
    """The cluster does not answer."""
    outcomes: dict[str, CheckOutcome] = Field(default_factory=dict)
    """By check name: how a Job or a created resource ends there. By default, as the case's `outcomes` say."""


class Response(Authored):
    status: int = Field(default=200, ge=200, le=599, strict=True)
    """The status code."""
    headers: dict[str, str] = Field(default_factory=dict)
    """The headers."""
    body: str | None = None
    """The body, as text."""
    json_: Any = Field(default=None, alias="json")
    """The body, as a JSON value."""
    unreachable: StrictBool = False
    """The endpoint does not answer."""

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.body is not None and self.json_ is not None:
            raise ValueError("takes either body or json")
        if self.unreachable and len(self.model_fields_set) > 1:
            raise ValueError("an endpoint that is unreachable gives no status, headers or body")
        return self

    def answer(self) -> Answer | None:
        body = (self.body or "") if self.json_ is None else json.dumps(self.json_)
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = Answer(status=self.status, headers=headers, body=body.encode(errors="replace"))
        return None if self.unreachable else answer


class Expectation(Authored):
    decision: Literal["Admit", "Deny", "Wait"] | None = None
    """The answer to the request. Required without `phase`."""
    result: Literal["Passed", "Failed", "Error", "Running", "NotRun"] | None = None
    """How the checks of `phase` end. Required with `phase`."""
    message: Texts = Field(default_factory=list)
    """Text that the message must contain."""
    warnings: Texts | None = None
    """Text that the warnings must contain. `[]` means that there are none."""
    started: list[str] | None = None
    """The names of exactly those checks that start a Job, create a resource or ask for an approval."""
    jobs: list[str] | None = None
    """Another name for `started`."""

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if self.started is not None and self.jobs is not None:
            raise ValueError("jobs is another name for started; write only one of them")
        return self


class Case(Authored):
    name: str = Field(min_length=1)
    """Unique in the file."""
    request: CaseRequest
    """What is asked of the API server."""
    phase: Literal["PostDeploy", "PostDelete"] | None = None
    """Judge `validateHealths` or `postDeleteChecks`, as after the request went through."""
    state: list[Source] = Field(default_factory=list)
    """Objects and GateWaivers in the cluster. They add to the file's, and replace those of the same name."""
    clusters: dict[str, RemoteCluster] = Field(default_factory=dict)
    """Other clusters, by the name that a check's `clusters` or `clusterSelector` gives them."""
    metrics: dict[str, MetricValue] = Field(default_factory=dict)
    """By query name: a number, a list for several series, NaN, +Inf, -Inf, NoData or Unreachable."""
    responses: dict[str, Response] = Field(default_factory=dict)
    """By check name: what the endpoint of an `httpCheck` answers."""
    outcomes: dict[str, CheckOutcome] = Field(default_factory=dict)
    """By check name: how a Job, a created resource or an approval ends. One that is left out is still running."""
    jobs: dict[str, CheckOutcome] = Field(default_factory=dict)
    """Another name for `outcomes`."""
    healthy_revisions: list[Source] = Field(default_factory=list)
    """Earlier forms of the object that were Healthy, for `allowRollback`."""
    now: Time | None = None
    """The time. By default the file's."""
    expect: Expectation
    """What should happen."""

    @model_validator(mode="after")
    def _states_each_outcome_once(self) -> Self:
        if twice := sorted(self.outcomes.keys() & self.jobs.keys()):
            raise ValueError(f"the check {twice[0]} is in both outcomes and jobs")
        return self

    @model_validator(mode="after")
    def _expects_what_it_judges(self) -> Self:
        result, decision, operation = self.expect.result, self.expect.decision, self.request.operation
        needed, other = (result, decision) if self.phase else (decision, result)
        if not needed or other:
            raise ValueError("needs either expect.decision, or phase and expect.result")
        if self.phase and operation and (self.phase == "PostDelete") != (operation == "DELETE"):
            raise ValueError(f"the phase {self.phase} does not follow the operation {operation}")
        return self


class GateTest(Authored):
    """Requests, and what GatePolicies should make of them. Paths are relative to this file."""

    api_version: Literal["holdfast.dev/v1alpha1"]
    kind: Literal["GateTest"]
    policies: list[Source] = Field(min_length=1)
    """The GatePolicies or Gates under test, and their GateTemplates: paths of files or folders, or the objects."""
    state: list[Source] = Field(default_factory=list)
    """Objects and GateWaivers that are in the cluster in every case."""
    now: Time | None = None
    """The time. By default, the real one."""
    cases: list[Case] = Field(min_length=1)
    """Each is judged on its own."""
