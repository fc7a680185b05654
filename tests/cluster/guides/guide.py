"""Follows a guide as its reader does: saves its files, types its commands, and compares what they print.

- A `yaml` block whose first line is `# NAME` is saved under that name.
- Each line of an `sh` block must exit 0.
- A `$` line of a `console` block must print what follows it. Spacing is free, `...` stands for any text, and the
  names and times that differ in each cluster stand for their like.
"""

import os
import re
import subprocess
from pathlib import Path

from hack import ROOT
from tests.cluster.support.holdfast import HOLDFAST
from tests.cluster.support.kubectl import TIMEOUT
from tests.cluster.support.waiting import eventually

_RUN = r"\b[0-9a-f]{32}-\d+\b"
_VARYING = (
    _RUN,
    r"\d{4}-\d\d-\d\dT[\d:]+Z",
    r"\b(?:\d+[hms])+\b",
    r"-(?=[a-z]{0,7}\d)[a-z0-9]{5,8}\b",
)
# These change nothing, and show what a controller writes a moment later. So a reader would type them again.
_LOOKS = re.compile(r"holdfast (status|logs) |kubectl (get|events|auth can-i) ")
_DONE_BY_THE_FIXTURES = re.compile(r"^## Before you start\n.*?(?=^## )", re.DOTALL | re.MULTILINE)


class Guide:
    def __init__(self, page, folder):
        self._folder = folder
        self._steps = list(_steps(_DONE_BY_THE_FIXTURES.sub("", page.read_text())))
        self._runs = {}
        (folder / "docs").symlink_to(ROOT / "docs")

    def follow(self, until=None):
        """Goes on to the heading `until`, or to the end."""
        while self._steps:
            kind, text, shown = self._steps.pop(0)
            if kind == "heading" and text == until:
                return
            if kind == "file":
                (self._folder / text).write_text(shown)
            elif kind == "command" and _LOOKS.match(text):
                eventually(lambda: self._type(text, shown), message=text)  # noqa: B023
            elif kind == "command":
                self._type(text, shown)
        assert until is None, f"the guide has no further heading {until!r}"

    def _type(self, command, shown):
        done = subprocess.run(
            ["bash", "-ec", re.sub(_RUN, lambda run: self._runs[run[0]], command)],
            cwd=self._folder,
            env=os.environ | {"PATH": f"{Path(HOLDFAST).parent}{os.pathsep}{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        print(f"$ {command}\n{done.stdout}", end="")
        if not shown:
            assert done.returncode == 0, f"{command}\n{done.stdout}"
            return True
        found = match(shown, done.stdout)
        assert found, f"{command}\nthe guide shows:\n{shown}\nit printed:\n{done.stdout}"
        self._runs |= dict(zip(re.findall(_RUN, shown), found.groups(), strict=True))
        return True


def match(shown, printed):
    """Its groups are the runs' real names."""
    pattern = ""
    for index, part in enumerate(re.split(rf"( ?\.\.\. ?|{'|'.join(_VARYING)})", " ".join(shown.split()))):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif part.strip() == "...":
            pattern += ".*?"
        elif re.fullmatch(_RUN, part):
            pattern += f"({_RUN})"
        elif part.startswith("-"):
            pattern += r"-[a-z0-9]+"
        else:
            pattern += next(each for each in _VARYING if re.fullmatch(each, part))
    return re.fullmatch(pattern, " ".join(printed.split()))


def _steps(text):
    for heading, language, body in re.findall(r"^## ([^\n]*)|^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if heading:
            yield "heading", heading, ""
        elif language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", body)):
            yield "file", name[1], body
        elif language == "sh":
            yield from (("command", line, "") for line in body.replace("\\\n", " ").splitlines())
        elif language == "console":
            for typed in re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                command, _, shown = typed.partition("\n")
                yield "command", command, shown.strip()
