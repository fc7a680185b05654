"""A scan as OpenReports manifests: a Report for each namespace, and a ClusterReport for what is in none.

https://github.com/openreports/reports-api
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import yaml

from webhook.api import names
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import Resource
from webhook.meta.digest import digest
from webhook.meta.objects import Json, namespace_of
from webhook.meta.text import shorten
from webhook.offline.scan.results import RANKS, Item, Result, Scan

MAX_RESULTS = 250
MAX_BYTES = 192 * 1024
"""Of a report's results. `kubectl apply` keeps a copy of a manifest in an annotation, which holds 256 KiB."""
MAX_MESSAGE_LENGTH = 1024

_REPORTS = Resource("openreports.io", "v1alpha1", "reports", "Report")
_STATUS = {
    Result.DENIED: "fail",
    Result.HELD: "fail",
    Result.UNKNOWN: "error",
    Result.WAIVED: "skip",
    Result.NOT_RUN: "skip",
    Result.SKIPPED: "skip",
}


def reports(scan: Scan, earlier: Iterable[str] = ()) -> list[Json]:
    """There is always one for the scan's own scope, which also says what could not be read.

    `earlier` are namespaces that have a report already. Each gets a new one, or it would go on showing what is gone.
    """
    items: dict[str, list[Item]] = defaultdict(list)
    for item in sorted(scan.sorted_items(), key=lambda item: RANKS[item.result]):
        items[item.target.own_namespace].append(item)
    passes = Counter(dict.fromkeys((scan.namespace, *earlier), 0))
    for (_, namespace), counts in scan.counts.items():
        passes[namespace] += counts[Result.PASSED]
    return [_report(scan, namespace, items[namespace], passes[namespace]) for namespace in sorted(passes)]


def namespaces_with_report(client: Client, scan: Scan) -> list[str]:
    """Only a scan that has read the whole cluster can tell that a namespace has nothing left to report.

    Whoever only prints reports needs neither their CRD nor a right to them.
    """
    if scan.namespace or scan.unread:
        return []
    try:
        pages = client.pages(
            _REPORTS, query={"fieldSelector": f"metadata.name={_name(scan)}", "limit": 100}, timeout=60
        )
        return [namespace_of(report) for page in pages for report in page["items"]]
    except ApiError as error:
        if error.not_found or error.not_permitted:
            return []
        raise


def to_yaml(manifests: Iterable[Json]) -> str:
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=2**20)


def _report(scan: Scan, namespace: str, items: Sequence[Item], passes: int) -> Json:
    unread = scan.unread if namespace == scan.namespace else []
    counts = Counter(_STATUS[item.result] for item in items) + Counter({"pass": passes, "error": len(unread)})
    results = [_result(scan, "holdfast-scan", "error", f"not read: {text}") for text in unread]
    results += (_about(item, scan) for item in items[:MAX_RESULTS])
    labels = {names.MANAGED_BY_LABEL: names.MANAGER, f"{names.GROUP}/scan": scan.operation.lower()}
    return {
        "apiVersion": _REPORTS.api_version,
        "kind": "Report" if namespace else "ClusterReport",
        "metadata": {"name": _name(scan), **({"namespace": namespace} if namespace else {}), "labels": labels},
        "source": names.MANAGER,
        "configuration": {"limits": {"maxResults": MAX_RESULTS, "statusFilter": ["fail", "error", "skip"]}},
        "summary": {status: counts[status] for status in ("pass", "fail", "warn", "error", "skip")},
        "results": _what_fits(results),
    }


def _name(scan: Scan) -> str:
    return "holdfast-scan-delete" if scan.operation == "DELETE" else "holdfast-scan"


def _about(item: Item, scan: Scan) -> Json:
    target = item.target
    subject = {"apiVersion": target.api_version, "kind": target.kind, "namespace": target.namespace}
    subject |= {"name": target.name, "uid": target.uid}
    # Without an ID, Policy Reporter takes each change of a message for a new result, and notifies again.
    identity = digest(scan.operation, str(item.policy), item.check, target.uid, item.result)
    return _result(scan, str(item.policy), _STATUS[item.result], item.message) | {
        **({"rule": item.check} if item.check else {}),
        "resources": [{key: value for key, value in subject.items() if value}],
        "properties": {"operation": scan.operation, "result": item.result.value, "resultID": identity},
    }


def _result(scan: Scan, policy: str, status: str, message: str) -> Json:
    return {
        "policy": policy,
        "result": status,
        "message": shorten(message, MAX_MESSAGE_LENGTH),
        "source": names.MANAGER,
        "timestamp": {"seconds": int(scan.now.timestamp()), "nanos": 0},
    }


def _what_fits(results: Sequence[Json]) -> list[Json]:
    kept, size = [], 0
    for result in results[:MAX_RESULTS]:
        text = json.dumps(result)
        size += len(text) + 5 * sum(map(text.count, "<>&"))  # Go writes each of these as six characters
        if size > MAX_BYTES:
            break
        kept.append(result)
    return kept


class _Dumper(yaml.SafeDumper):
    """Quotes all but plain words, because kubectl reads a bare `y` as true and `1e3` as a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        plain = re.fullmatch(r"[A-Za-z][-A-Za-z0-9./]+", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
