"""The part of OpenReports v1alpha1 that a scan writes. Any other field is refused, as kubectl would refuse it."""

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
STATUSES = ["pass", "fail", "warn", "error", "skip"]
STATUS = TEXT | {"enum": STATUSES}


def record(*required, **fields):
    return {"type": "object", "properties": fields, "additionalProperties": False} | (
        {"required": list(required)} if required else {}
    )


def list_of(item):
    return {"type": "array", "items": item}


SCHEMA = record(
    apiVersion=TEXT | {"enum": ["openreports.io/v1alpha1"]},
    kind=TEXT | {"enum": ["Report", "ClusterReport"]},
    metadata={"type": "object"},
    source=TEXT,
    configuration=record("limits", limits=record(maxResults=COUNT, statusFilter=list_of(STATUS))),
    summary=record(**dict.fromkeys(STATUSES, COUNT)),
    results=list_of(
        record(
            "policy",
            **dict.fromkeys(("policy", "rule", "message", "source"), TEXT),
            result=STATUS,
            timestamp=record("seconds", "nanos", seconds=COUNT, nanos=COUNT),
            resources=list_of(record(**dict.fromkeys(("apiVersion", "kind", "namespace", "name", "uid"), TEXT))),
            properties={"type": "object", "additionalProperties": TEXT},
        )
    ),
)
