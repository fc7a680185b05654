"""Finding health scripts in the forms in which Argo CD keeps them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from webhook.meta.documents import DocumentError, parse, read, read_text
from webhook.meta.objects import dig, name_of

_FOLDER = "resource_customizations"
_SINGLE_KEY = "resource.customizations"
_SPLIT_KEY = "resource.customizations.health."
_NO_SCRIPTS = (
    f"no health scripts here; expected an Argo CD {_FOLDER} folder (GROUP/KIND/health.lua) or an argocd-cm ConfigMap"
)


class LibraryError(DocumentError):
    """The path is not a usable health library."""


@dataclass(frozen=True, eq=False)
class Entry:
    key: str  # `group/Kind`, `Kind` in the core group, or a pattern for those
    configured: bool  # from argocd-cm, which goes before any folder
    origin: str
    read: Callable[[], str]


def entries_in(path: Path) -> list[Entry]:
    try:
        return _in_folder(path) if path.is_dir() else _in_manifest(path)
    except OSError as error:
        raise LibraryError(str(path), None, f"cannot be read: {error.strerror}") from None


def _in_folder(path: Path) -> list[Entry]:
    names = sorted(child.name for child in path.iterdir())
    data = {name: read_text(path / name) for name in names if _holds_scripts(name)}
    # The kubelet's `..data` link marks a mounted ConfigMap, which need not have any script yet.
    if data or "..data" in names:
        return _in_config_map(data, str(path))
    for folder in (path / _FOLDER, *sorted(path.glob(f"*/{_FOLDER}")), path):
        if entries := list(_in_customizations(folder)):
            return entries
    raise LibraryError(str(path), None, _NO_SCRIPTS)


def _in_customizations(folder: Path) -> Iterator[Entry]:
    # Given one group's or one kind's folder, the key still begins at the top.
    absolute = folder.resolve()
    above = next((absolute.relative_to(top).parts for top in absolute.parents[:2] if top.name == _FOLDER), ())
    for pattern in ("health.lua", "*/health.lua", "*/*/health.lua"):
        for file in sorted(folder.glob(pattern)):
            parts = (*above, *file.parent.relative_to(folder).parts)
            if _names_a_kind(parts):
                yield Entry("/".join(parts), configured=False, origin=str(file), read=partial(read_text, file))


def _names_a_kind(parts: tuple[str, ...]) -> bool:
    """Built-in kinds are capitalized. A custom one need not be, but its group has a dot."""
    return 1 <= len(parts) <= 2 and (not parts[-1][0].islower() or (len(parts) == 2 and "." in parts[0]))


def _in_manifest(path: Path) -> list[Entry]:
    found = []
    for document in read(path):
        data = dig(document.value, "data", default={})
        if dig(document.value, "kind") != "ConfigMap" or not isinstance(data, dict):
            continue
        if name_of(document.value) == "argocd-cm" or any(map(_holds_scripts, data)):
            found.append(_in_config_map(data, document.source))
    if not found:
        raise LibraryError(str(path), None, _NO_SCRIPTS)
    return [entry for entries in found for entry in entries]


def _holds_scripts(key: str) -> bool:
    return key == _SINGLE_KEY or key.startswith(_SPLIT_KEY)


def _in_config_map(data: Mapping[str, Any], source: str) -> list[Entry]:
    scripts = _from_single_key(data.get(_SINGLE_KEY), source)
    for name, script in data.items():
        if name.startswith(_SPLIT_KEY):
            scripts[_kind_key(name, source)] = script
    entries = []
    for key, script in scripts.items():
        if script is not None and not isinstance(script, str):
            raise LibraryError(source, None, f"the health script for {key} must be a string")
        if script:
            entries.append(Entry(key, configured=True, origin=f"for {key} in {source}", read=partial(str, script)))
    return entries


def _from_single_key(text: Any, source: str) -> dict[str, Any]:
    if text is None:
        return {}
    if isinstance(text, str):
        # Argo CD lets the last duplicate win, and its ConfigMap must work unchanged.
        documents = parse(text.encode(), f"{source} ({_SINGLE_KEY})", allow_duplicate_keys=True)
        overrides = documents[0].value if documents else {}
        if isinstance(overrides, dict) and all(isinstance(value, dict | None) for value in overrides.values()):
            return {key: dig(override, "health.lua") for key, override in overrides.items()}
    raise LibraryError(source, None, f"{_SINGLE_KEY} must be a string holding a map from GROUP/KIND to health.lua")


def _kind_key(name: str, source: str) -> str:
    kind = name.removeprefix(_SPLIT_KEY)
    if kind.count("_") > 1:
        raise LibraryError(source, None, f"the key {name} has more than one underscore; it must end in GROUP_KIND")
    return "*/*" if kind == "all" else kind.replace("_", "/").removeprefix("/")
