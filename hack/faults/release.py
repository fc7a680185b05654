"""A chart and its image: the work tree's, or an earlier commit's to upgrade from."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hack import ROOT
from hack.host import progress, run
from hack.image import Image


@dataclass(frozen=True)
class Release:
    chart: Path
    image: Image


@contextmanager
def of_commit(commit: str) -> Iterator[Release]:
    """Its image is built by its own `hack.image`."""
    progress(f"Building the image of {commit}")
    with tempfile.TemporaryDirectory() as folder:
        run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder])
        run(["git", "-C", folder, "checkout", "--quiet", run(["git", "-C", ROOT, "rev-parse", commit]).strip()])
        name, archive = run(["env", "-C", folder, sys.executable, "-m", "hack.image"]).split()[-2:]
        repository, _, tag = name.rpartition(":")
        yield Release(Path(folder, "deploy", "chart"), Image(repository, tag, Path(archive)))
