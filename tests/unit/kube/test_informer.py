"""An informer's copy when several sources write to it, and its indexes."""

import random
from types import SimpleNamespace

from webhook.kube.index import Index
from webhook.kube.informer import Informer
from webhook.kube.resources import RUNS


def stored(name, version, **fields):
    return {"metadata": {"name": name, "resourceVersion": str(version)}, **fields}


def page(version, *objects):
    return {"metadata": {"resourceVersion": str(version)}, "items": list(objects)}


def test_a_replay_shows_each_object_once_and_never_an_older_version():
    transformed, visited = [], []
    listed = page(6, stored("same", 1), stored("ahead", 2), stored("behind", 5), stored("unknown", 6))
    informer = Informer(SimpleNamespace(pages=lambda *_: [listed]), RUNS, lambda obj, _: transformed.append(obj))
    for obj in (stored("same", 1), stored("behind", 3), stored("ahead", 7)):
        informer.remember(obj)
    transformed.clear()

    informer.replay("", visited.append)

    assert (visited, transformed) == ([stored("same", 1)], [stored("behind", 5), stored("unknown", 6)])


def test_a_list_drops_what_was_remembered_during_it_unless_that_is_newer():
    def pages(*_):
        informer.remember(stored("deleted-since", 4))
        informer.remember(stored("created-since", 6))
        yield page(5, stored("listed", 3))

    informer = Informer(SimpleNamespace(pages=pages), RUNS, lambda obj, _: obj["metadata"]["name"])
    informer._list()

    assert sorted(informer.values()) == ["created-since", "listed"]


def test_an_index_always_agrees_with_going_through_every_value():
    def value(obj, _):
        return SimpleNamespace(name=obj["metadata"]["name"], group=obj["group"])

    chance, informer, groups = random.Random(0), Informer(None, RUNS, value), ("", "a", "b")
    index = Index(informer, lambda each: each.group)
    for version in range(1, 300):
        obj = stored(chance.choice("uvwxyz"), version, group=chance.choice([None, *groups]))
        informer._handle({"type": chance.choice(["MODIFIED", "MODIFIED", "DELETED"]), "object": obj})
        for group in groups:
            expected = sorted(each.name for each in informer.values() if each.group == group)
            assert sorted(each.name for each in index.get(group)) == expected
