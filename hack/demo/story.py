"""A deploy denied and admitted, a delete that waits for its backup, a scan and an approval. Each result is verified."""

import json
from pathlib import Path
from typing import Any

from hack.demo.shell import NotAsToldError, Shell, expect, say
from hack.host import run, wait_until

NAMESPACE = "holdfast-demo"


class Story:
    def __init__(self, *, node: bool) -> None:
        self._node = node
        self._shell = Shell(Path(__file__).with_name("with-node" if node else "without-node"))
        self._database = f"{'statefulset' if node else 'configmap'}/database"

    @property
    def folder(self) -> Path:
        return self._shell.folder

    def tell(self) -> None:
        self._shut_the_gates()
        self._deploy_too_early()
        self._deploy_again()
        self._delete_the_database()
        self._scan()
        self._ask_for_approval()

    def _shut_the_gates(self) -> None:
        say("Three policies: the shop needs its database, deleting that needs a backup, and a Secret needs approval.")
        if not self._node:
            say("No Pod can run here, so ConfigMaps stand for the database and its backup.")
        self._shell.run("kubectl apply -f policies.yaml")
        try:
            self._shell.run("kubectl wait -f policies.yaml --for=condition=Ready --timeout=90s")
        except NotAsToldError:
            self._shell.run("holdfast status")  # it says why, such as a --url that the API server cannot reach
            raise

    def _deploy_too_early(self) -> None:
        say("1. There is no database yet, so the deploy is denied.")
        self._shell.run("kubectl apply -f shop.yaml", exits=1, prints="policy demo-shop, check database-ready failed")
        expect(not _exists("deployment/shop"), "no Deployment after a denial")

    def _deploy_again(self) -> None:
        say("2. Once the database is up, the same deploy is admitted.")
        self._shell.run("kubectl apply -f database.yaml")
        if self._node:
            self._shell.run(f"kubectl rollout status {self._database} -n {NAMESPACE} --timeout=3m")
        self._shell.run("kubectl apply -f shop.yaml", prints="deployment.apps/shop created")
        expect(_exists("deployment/shop"), "the Deployment to exist")

    def _delete_the_database(self) -> None:
        say("3. Deleting the database waits for its backup. The command simply takes longer.")
        with self._shell.start(f"kubectl delete {self._database} -n {NAMESPACE}") as delete:
            wait_until(lambda: delete.done or self._backup_is_under_way(), "the backup to start", interval=1)
            self._shell.run(f"holdfast status {self._database} -n {NAMESPACE}", prints="check backup")
            if not self._node:
                expect(not delete.done and _exists(self._database), "the delete to be waiting")
                self._shell.run(f"kubectl create configmap backup -n {NAMESPACE}")
            self._shell.rejoin(delete, prints='"database" deleted')
            seconds = delete.seconds
        expect(not _exists(self._database), "the database to be gone")
        if self._node:
            # The backup reads from the database, so its last line shows that the database outlived it.
            check = _backup_check()
            expect(check.get("result") == "Passed", "the backup to have passed")
            expect("saved invoices: 4380 rows" in check.get("logTail", ""), "the backup to have saved every table")
        say(f"The delete was held for {seconds:.0f} s, and went through once the backup was done.")

    def _scan(self) -> None:
        say("4. The shop is still there, but its database is not. A scan finds what would be denied today.")
        self._shell.run(f"holdfast scan -n {NAMESPACE}", exits=1, prints=f"Denied: Deployment {NAMESPACE}/shop")

    def _ask_for_approval(self) -> None:
        say("5. A Secret needs a second person. People take a while, so the command is answered at once.")
        create = f"kubectl create secret generic api-key --from-literal=key=hunter2 -n {NAMESPACE}"
        self._shell.run(create, exits=1, prints="needs 1 approval from group demo-reviewers")
        expect(not _exists("secret/api-key"), "no Secret before the approval")
        name = _runs_of("demo-secrets")[0]["metadata"]["name"]
        wait_until(lambda: _runs_of("demo-secrets")[0]["status"].get("checks"), "the run to start", interval=0.5)
        self._shell.run(f"holdfast status {name}", prints="+ data.key: (hidden)")
        say("You cannot approve it yourself. Here --as stands for a colleague with credentials of their own.")
        self._shell.run(f"holdfast approve {name}", exits=2, prints="sent the request")
        self._shell.run(f"holdfast approve {name} --as bob --as-group demo-reviewers", prints="Approved")
        self._shell.run(create, prints="secret/api-key created")

    def _backup_is_under_way(self) -> bool:
        if not self._node:
            return bool(_backup_check().get("message"))
        pods = ["--namespace", NAMESPACE, "--selector=holdfast.dev/policy=demo-database"]
        running = run(["kubectl", "get", "pods", *pods, "--field-selector=status.phase=Running", "--output=name"])
        return bool(running) or "finishedAt" in _backup_check()


def _exists(name: str) -> bool:
    return bool(run(["kubectl", "get", name, "--namespace", NAMESPACE, "--ignore-not-found", "--output=name"]))


def _runs_of(policy: str) -> list[dict[str, Any]]:
    found = run(["kubectl", "get", "gateruns", f"--selector=holdfast.dev/policy={policy}", "--output=json"])
    return list(json.loads(found)["items"])


def _backup_check() -> dict[str, Any]:
    checks = [check for run in _runs_of("demo-database") for check in run.get("status", {}).get("checks", ())]
    return dict(checks[0]) if checks else {}
