"""A scan as text, JSON and CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from webhook.meta.objects import Json
from webhook.meta.text import printable
from webhook.meta.times import format_time
from webhook.offline.scan.results import Item, Result, Scan, worst

_LISTED_BY_OBJECT = (Result.DENIED, Result.HELD, Result.UNKNOWN)
_CSV_COLUMNS = ("result", "policy", "check", "namespace", "apiVersion", "kind", "name", "message")
# Where a spreadsheet may take a cell to begin: in many countries it also splits at a semicolon, even inside quotes.
# The last four signs are the full-width forms of the first four.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def text_lines(scan: Scan) -> Iterator[str]:
    items = scan.sorted_items()
    listed = _by_object(item for item in items if item.result in _LISTED_BY_OBJECT)
    counted = _by_sentence(item for item in items if item.result not in _LISTED_BY_OBJECT)
    for section in filter(None, (listed, counted, remarks(scan), _table(scan))):
        yield from (*section, "")
    yield conclusion(scan)


def remarks(scan: Scan) -> list[str]:
    return [*(f"not read: {text}" for text in scan.unread), *(f"note: {note}" for note in scan.notes)]


def to_json(scan: Scan) -> Json:
    return {
        "operation": scan.operation,
        "time": format_time(scan.now),
        "objects": len(scan.objects),
        "denied": scan.denied,
        "complete": scan.complete,
        "items": [
            {
                "result": item.result,
                "policy": str(item.policy),
                "check": item.check,
                "target": item.target.to_json(),
                "message": item.message,
            }
            for item in scan.sorted_items()
        ],
        "notRead": scan.unread,
        "notes": scan.notes,
        "summary": [
            {"policy": str(policy), "namespace": namespace}
            | {result[0].lower() + result[1:]: counts[result] for result in Result}
            for policy, namespace, counts in scan.summary()
        ],
    }


def to_csv(scan: Scan) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for item in scan.sorted_items():
        target = item.target
        about = target.own_namespace, target.api_version, target.kind, target.name
        writer.writerow(map(csv_cell, (item.result, str(item.policy), item.check, *about, item.message)))
    return text.getvalue()


def csv_cell(text: str) -> str:
    """One line, which no spreadsheet takes for a formula."""
    return _FORMULA.sub(r"\1'", " ".join(printable(text).split()))


def _by_object(items: Iterable[Item]) -> list[str]:
    lines = []
    for target, group in groupby(items, lambda item: item.target):
        own = list(group)
        lines += [f"{worst(item.result for item in own)}: {target}", *(f"  {item.sentence}" for item in own)]
    return lines


def _by_sentence(items: Iterable[Item]) -> list[str]:
    counts = Counter((item.sentence, item.result) for item in items)
    return [f"{result} for {_objects(count)}: {sentence}" for (sentence, result), count in sorted(counts.items())]


def _table(scan: Scan) -> list[str]:
    if not scan.counts:
        return []
    heading = ["POLICY", "NAMESPACE", *(result.name.replace("_", "-") for result in Result)]
    rows: list[Sequence[str]] = [heading]
    rows += (
        [str(policy), namespace or "-", *(str(counts[result]) for result in Result)]
        for policy, namespace, counts in scan.summary()
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def conclusion(scan: Scan) -> str:
    where = f"in namespace {scan.namespace}" if scan.namespace else "in the cluster"
    if scan.objects:
        verb = "deleted" if scan.operation == "DELETE" else "created"
        text = f"{scan.denied:,} of {_objects(len(scan.objects))} {where} would be denied if {verb} now."
    else:
        text = f"No object was judged {where}."
    return text if scan.complete else f"{text} The scan is incomplete: something could not be read."


def _objects(count: int) -> str:
    return f"{count:,} object{'' if count == 1 else 's'}"
