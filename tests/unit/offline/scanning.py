"""A scan of objects in memory."""

from collections import Counter

from tests.unit.admission.world import NOW
from webhook.checks.context import Environment
from webhook.checks.own_objects import WithoutOwnObjects
from webhook.endpoints import Answer
from webhook.kube.errors import ReadError, Unreachable
from webhook.kube.resources import Resource
from webhook.languages.health import HealthRules, Library
from webhook.offline.cluster import OfflineCluster
from webhook.offline.policies import PolicySet
from webhook.offline.requests import user_info
from webhook.offline.scan.listing import Page
from webhook.offline.scan.results import Scan
from webhook.offline.scan.scanner import Scanner, always_denying


class Sources:
    """Counts all that is asked of it."""

    def __init__(self, lua):
        self.lua = lua
        self.state = OfflineCluster()
        self.asked = Counter()
        self.listed = []
        self.forbidden = set()
        self.down = False

    def scan(self, *policies, namespace="", operation="CREATE"):
        scan = Scan(operation, namespace, NOW)
        health = HealthRules(Library(), self.lua)
        environment = Environment(WithoutOwnObjects(self), self, self.lua, health, endpoints=self)
        policy_set = PolicySet.of(map(always_denying, policies))
        Scanner(scan, policy_set, self, environment, user_info("alice")).run(lambda *_: None)
        return scan

    def find(self, selection):
        self.state.select(selection, 1)
        kind, namespaced = selection.kind, selection.kind not in ("Namespace", "Node")
        return Resource(selection.group, "v1", f"{kind.lower()}s", kind, namespaced, has_status=True)

    def pages(self, resource, selection):
        self.listed.append(selection)
        yield Page(self._read(selection), 0)

    def select(self, selection, timeout):
        self.asked[selection.kind] += 1
        return self._read(selection)

    def definition(self, selection, timeout):
        return None

    def query(self, source, name, promql, timeout):
        self._call(promql)
        return [2.0]

    def send(self, call, timeout):
        self._call(f"{call.method} {call.target}")
        return Answer(status=200)

    def _read(self, selection):
        if selection.kind in self.forbidden:
            raise ReadError("you may not")
        return self.state.select(selection, 1)

    def _call(self, what):
        self.asked[what] += 1
        if self.down:
            raise Unreachable("it is down")
