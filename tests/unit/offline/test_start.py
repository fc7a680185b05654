import subprocess
import sys

from tests.unit.admission.world import JOB, NEVER, policy_object, web


def test_a_check_of_files_imports_no_network_library(write):
    """They would be a fifth of its time."""
    write("web.yaml", web())
    write("policy.yaml", policy_object(preDeployChecks=[NEVER, JOB]))
    arguments = ["check", "-f", "web.yaml", "-p", "policy.yaml", "--state", "policy.yaml"]

    command = [sys.executable, "-X", "importtime", "-m", "webhook", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.stdout.startswith("Deny: ")
    assert "webhook.admission.decide" in done.stderr.split()
    assert not {"httpcore2", "urllib3", "prometheus_client", "kubernetes"}.intersection(done.stderr.split())
