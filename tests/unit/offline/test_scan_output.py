import csv
import io
import json

import jsonschema
import pytest
import yaml

from tests.unit.admission.world import NOW, make
from tests.unit.offline.openreports import SCHEMA
from webhook.api.reference import PolicyRef
from webhook.offline.scan import output, reports
from webhook.offline.scan.results import Item, Result, Scan
from webhook.policy.request import reference


def add(scan, result, name="web", namespace="shop", message="failed: no", policy="few"):
    target, ref = reference(make(name=name, namespace=namespace)), PolicyRef.parse(policy)
    items = [] if result is Result.PASSED else [Item(result, target, ref, "check", message)]
    scan.add(ref, namespace, target.uid, items)


@pytest.fixture
def scan():
    return Scan("CREATE", "", NOW)


def test_text_lists_what_is_stopped_counts_the_rest_and_ends_with_a_summary(scan):
    add(scan, Result.DENIED)
    add(scan, Result.PASSED, "till", "bank")
    for name in ("web", "cart"):
        add(scan, Result.NOT_RUN, name, message="was not run", policy="shop/smoke")
    scan.unread.append("secrets: you may not list them")

    assert list(output.text_lines(scan)) == [
        "Denied: Deployment shop/web",
        "  policy few, check check failed: no",
        "",
        "NotRun for 2 objects: policy shop/smoke, check check was not run",
        "",
        "not read: secrets: you may not list them",
        "",
        "POLICY      NAMESPACE  DENIED  HELD  UNKNOWN  WAIVED  NOT-RUN  SKIPPED  PASSED",
        "few         bank       0       0     0        0       0        0        1",
        "few         shop       1       0     0        0       0        0        0",
        "shop/smoke  shop       0       0     0        0       2        0        0",
        "",
        "1 of 3 objects in the cluster would be denied if created now. "
        "The scan is incomplete: something could not be read.",
    ]


@pytest.mark.parametrize("sign", "=+-@\uff1d")
@pytest.mark.parametrize("before", ["", " ", "\t", "\r\n", "\x00", "\x1b[0m", '"', "a;", "a; ", "a\n"])
def test_no_cell_is_a_formula_whichever_way_the_file_is_split(scan, before, sign):
    add(scan, Result.DENIED, f"{before}{sign}SUM(1)", message=f"{before}{sign}SUM(1,2)")

    for delimiter in ",;\t":
        rows = list(csv.reader(io.StringIO(output.to_csv(scan)), delimiter=delimiter))
        assert len(rows) == 2
        assert [cell for cell in rows[1] if cell.strip(' "').startswith(sign)] == []


def test_a_cell_keeps_commas_and_quotes(scan):
    add(scan, Result.DENIED, message='failed: "a", b - c')

    (row,) = csv.DictReader(io.StringIO(output.to_csv(scan)))
    assert (row["result"], row["name"], row["message"]) == ("Denied", "web", 'failed: "a", b - c')


def test_reports_fit_the_schema_and_count_every_result(scan):
    for result in reversed(Result):
        add(scan, result, result.lower())
    add(scan, Result.PASSED, "till", "bank")
    scan.unread.append("secrets: you may not list them")

    cluster, bank, shop = found = list(yaml.safe_load_all(reports.to_yaml(reports.reports(scan))))

    for report in found:
        jsonschema.validate(report, SCHEMA)
    assert (cluster["kind"], cluster["summary"]["error"], len(cluster["results"])) == ("ClusterReport", 1, 1)
    assert (bank["metadata"]["namespace"], bank["summary"]["pass"], bank["results"]) == ("bank", 1, [])
    assert shop["summary"] == {"pass": 1, "fail": 2, "warn": 0, "error": 1, "skip": 3}
    assert [each["result"] for each in shop["results"]] == ["fail", "fail", "error", "skip", "skip", "skip"]


@pytest.mark.parametrize(
    "text", ["no", "x" * 5000, "<" * 5000, "\U0001f600" * 5000], ids=["short", "long", "<", "wide"]
)
def test_a_report_stays_small_enough_for_kubectl_apply_and_keeps_the_worst(scan, text):
    for at in range(400):
        add(scan, Result.NOT_RUN, f"a-{at}")
        add(scan, Result.DENIED, f"b-{at}", message=text)

    _, report = reports.reports(scan)

    assert len(json.dumps(report).replace("<", "\\u003c")) < 200 * 1024
    assert 0 < len(report["results"]) <= report["configuration"]["limits"]["maxResults"]
    assert {each["result"] for each in report["results"]} == {"fail"}
    assert (report["summary"]["fail"], report["summary"]["skip"]) == (400, 400)


@pytest.mark.parametrize("name", ["y", "n", "1e3", "0o17", "null"])
def test_a_name_that_kubectl_would_not_read_as_text_is_quoted(scan, name):
    add(scan, Result.DENIED, namespace=name)

    assert f"namespace: {name}\n" not in reports.to_yaml(reports.reports(scan))
