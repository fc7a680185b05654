"""The commands in the manual, typed into a shell. Those that install are run in tests/installed."""

import json
import os
import re
import subprocess
from pathlib import Path

import yaml

from hack import ROOT
from tests.cluster.support.holdfast import HOLDFAST
from tests.cluster.support.manifests import deployment, job_check
from tests.manual import blocks, commands_in

PAGES = ("docs/reference/testing.md", "docs/reference/commands.md", "examples/README.md")
RUN_NAME = r"\b[0-9a-f]{32}-1\b"


def test_the_commands_in_the_manual_work(holdfast, kubectl, tmp_path):
    policy = yaml.safe_load(blocks(ROOT / "README.md", "yaml")[0])
    policy["spec"]["preDeployChecks"] = [job_check("true", "payments-up")]
    policy["spec"]["validateHealths"] = [{"name": "healthy", "requireHealthy": True}]
    files = {
        "gates/shop.yaml": policy,
        "shop.yaml": deployment("shop", "shop"),
        "cluster.yaml": deployment("shop", "db"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    for folder in ("examples", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    kubectl("create", "namespace", "shop")
    kubectl.apply(policy)
    kubectl("wait", "gatepolicy/shop", "--for=condition=Ready")
    kubectl.apply(files["shop.yaml"])
    run = holdfast.runs("shop", "PreDeploy")[0]["metadata"]["name"]
    environment = os.environ | {"PATH": f"{Path(HOLDFAST).parent}{os.pathsep}{os.environ['PATH']}"}

    # A live view never ends by itself.
    lines = [line for page in PAGES for line in commands_in(ROOT / page) if "--watch" not in line]
    assert len(lines) > 10
    for line in lines:
        command = ["bash", "-ec", re.sub(RUN_NAME, run, line)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    kubectl("delete", "namespace", "shop", "--wait=false")
