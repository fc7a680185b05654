"""The image that every node starts with, made from the machine's static busybox."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Sequence
from pathlib import Path

from hack.host import run

PROGRAM = Path("/bin/busybox")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def archive(commands: dict[str, list[str]], programs: Sequence[Path] = ()) -> bytes:
    """A docker-archive with one image for each name, which differ only in their default command.

    Each has the static `programs` too.
    """
    layer = _layer(programs)
    files = {"layer.tar": layer}
    manifest = []
    for number, (name, command) in enumerate(commands.items()):
        config = {
            "os": "linux",
            "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
            "config": {"Env": ["PATH=/bin"], "Cmd": command},
            "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
        }
        files[f"{number}.json"] = json.dumps(config).encode()
        manifest.append({"RepoTags": [name], "Config": f"{number}.json", "Layers": ["layer.tar"]})
    files["manifest.json"] = json.dumps(manifest).encode()
    return _tar([(_entry(name), content) for name, content in files.items()])


def _layer(programs: Sequence[Path]) -> bytes:
    applets = [name for name in run([PROGRAM, "--list"]).split() if name != "busybox"]
    return _tar(
        [
            (_entry("bin", tarfile.DIRTYPE), b""),
            (_entry("tmp", tarfile.DIRTYPE, mode=0o1777), b""),
            *((_entry(f"bin/{program.name}"), program.read_bytes()) for program in (PROGRAM, *programs)),
            *((_entry(f"bin/{name}", tarfile.SYMTYPE, link="busybox"), b"") for name in applets),
        ]
    )


def _entry(name: str, kind: bytes = tarfile.REGTYPE, mode: int = 0o755, link: str = "") -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.linkname = kind, mode, link
    return entry


def _tar(members: list[tuple[tarfile.TarInfo, bytes]]) -> bytes:
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w") as tar:
        for entry, content in members:
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return result.getvalue()
