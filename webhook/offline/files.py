"""Finding the files that a command is given, and the objects in them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from webhook.api import names
from webhook.checks.location import FieldError
from webhook.meta import documents
from webhook.meta.documents import Document, DocumentError
from webhook.meta.objects import Json, dig, group_of
from webhook.offline.kinds import nearest_built_in

POLICY, GATE, TEMPLATE, WAIVER, TEST = "GatePolicy", "Gate", "GateTemplate", "GateWaiver", "GateTest"
_OWN_KINDS = {kind.lower(): kind for kind in (POLICY, GATE, TEMPLATE, WAIVER, TEST, "GateRun", "GateResult")}
_SUFFIXES = (".yaml", ".yml", ".json")
_NOT_A_STRING = "must be a string; put it in quotes"


class InputError(Exception):
    """The input is wrong as a whole, or does not say enough to tell. One file's fault is a DocumentError."""


BAD_INPUT = (InputError, DocumentError)


def files_in(path: Path) -> Iterator[Path]:
    """The YAML and JSON files below a folder, in a fixed order and without hidden ones. Any other path as it is."""
    if str(path) == "-" or not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        yield path
        return
    for folder, folders, files in os.walk(path, onerror=_refuse_folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(folder, name)


def _refuse_folder(error: OSError) -> None:
    raise DocumentError(str(error.filename), None, f"cannot be read: {error.strerror}")


def beside(file: str, written: str) -> Path:
    """A path that is written in a file. It is relative to that file, and is never standard input."""
    if not written.isprintable() or written == "-":
        raise InputError(f"{written[:80]!r} is not a path")
    return Path(file).parent / written


def distinct_files(paths: Iterable[Path]) -> list[Path]:
    found: dict[str, Path] = {}
    for path in paths:
        for file in files_in(path):
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def read_all(paths: Iterable[Path]) -> list[Document]:
    return [document for file in distinct_files(paths) for document in documents.read(file)]


def located(document: Document, problem: FieldError) -> DocumentError:
    cause = f"{problem.field}: {problem.message}" if problem.path else problem.message
    return DocumentError(document.source, document.line_of(problem.path, problem.line), cause)


def own_kind(value: object) -> str | None:
    return str(dig(value, "kind")) if dig(value, "apiVersion") == names.API_VERSION else None


def is_policy(value: object) -> bool:
    return own_kind(value) in (POLICY, GATE)


def misspelling(document: Document) -> FieldError | None:
    """A misspelt kind or apiVersion of Holdfast's. Without this it would be skipped like any foreign kind."""
    kind, api_version = (str(dig(document.value, field, default="")) for field in ("kind", "apiVersion"))
    return _misspelling(kind, api_version)


@lru_cache(maxsize=256)  # comparing spellings is slow, and a thousand manifests have few kinds
def _misspelling(kind: str, api_version: str) -> FieldError | None:
    nearest = get_close_matches(kind.lower(), _OWN_KINDS, n=1)
    own_group = get_close_matches(api_version.lower().partition("/")[0], [names.GROUP], cutoff=0.8)
    # Other projects have a kind called Gate too.
    if not own_group and (kind.lower() not in _OWN_KINDS or (kind == GATE and "." in api_version)):
        return None
    if kind not in _OWN_KINDS.values():
        hint = f"did you mean {_OWN_KINDS[nearest[0]]}?" if nearest else f"use one of {', '.join(_OWN_KINDS.values())}"
        return FieldError(("kind",), f"{'unknown kind' if kind else 'is required'}; {hint}")
    return None if api_version == names.API_VERSION else FieldError(("apiVersion",), f"must be {names.API_VERSION}")


def objects_in(found: Iterable[Document]) -> list[Document]:
    """The Kubernetes objects. Settings that share their folder, such as Helm values, are passed over."""
    objects = []
    for document in found:
        value = document.value
        if not isinstance(value, dict) or not value.keys() & {"apiVersion", "kind", "metadata"}:
            continue
        if problem := misspelling(document):
            raise located(document, problem)
        is_chart = Path(document.source).name == "Chart.yaml"
        if is_chart or value.get("kind") == TEST or group_of(value) == "kustomize.config.k8s.io":
            continue
        if problem := why_not_an_object(value):
            raise located(document, problem)
        objects.append(document)
    return objects


def read_objects(paths: Sequence[Path]) -> list[Json]:
    """Raises InputError if the files hold none."""
    if objects := [document.value for document in objects_in(read_all(paths))]:
        return objects
    raise InputError(f"found no Kubernetes object in {', '.join(map(str, paths))}")


def why_not_an_object(value: Json) -> FieldError | None:
    """What the API server would refuse before it called any webhook."""
    name = "generateName" if dig(value, "metadata", "generateName") and not dig(value, "metadata", "name") else "name"
    for path in (("apiVersion",), ("kind",), ("metadata", name)):
        if dig(value, *path, default="") == "":
            return FieldError(path, "is required")
        if not isinstance(dig(value, *path), str):
            return FieldError(path, _NOT_A_STRING)
    # No policy matches a misspelt kind, so it would be admitted.
    if meant := nearest_built_in(group_of(value), value["kind"]):
        where = f"the group {meant[0]}" if meant[0] else "apiVersion v1"
        return FieldError(("kind",), f"is not a kind of this apiVersion; did you mean {meant[1]}, in {where}?")
    if not re.fullmatch(r"[A-Za-z][-A-Za-z0-9]*", value["kind"]):
        return FieldError(("kind",), "must be ASCII letters and digits, such as Deployment")
    for field in ("namespace", "uid"):
        if not isinstance(dig(value, "metadata", field, default=""), str):
            return FieldError(("metadata", field), _NOT_A_STRING)
    maps: list[tuple[str, ...]] = [("metadata", "labels"), ("metadata", "annotations")]
    if (dig(value, "apiVersion"), dig(value, "kind")) == ("v1", "Secret"):
        maps += [("data",), ("stringData",)]
    for at in maps:
        entries = dig(value, *at, default={})
        if not isinstance(entries, dict):
            return FieldError(at, "must be a map")
        for key, entry in entries.items():
            if not isinstance(entry, str | None):
                return FieldError((*at, key), _NOT_A_STRING)
    return None
