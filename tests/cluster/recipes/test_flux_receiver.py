"""Flux is not run. A server stands in for its Receiver: it checks the signature, and applies the change again."""

from contextlib import closing

from tests.cluster.recipes.workloads import app
from tests.cluster.record.support import is_signed, put_secret
from tests.cluster.support.outcomes import still_waiting
from tests.cluster.support.people import person, run_named_in  # noqa: F401
from tests.cluster.support.waiting import eventually
from tests.receiver import Receiver
from webhook.api import names


def test_an_approved_change_goes_in_without_waiting_for_the_next_try(recipe, holdfast, person, shop):  # noqa: F811
    def reconcile():
        return shop.apply(app(image="web:2"), check=False)

    with closing(Receiver()) as flux:
        syncs = []

        def receive(request):
            if not is_signed(request, "the-key"):
                return 400
            syncs.append(reconcile())
            return 200

        flux.answer = receive
        put_secret(holdfast, names.SYSTEM_NAMESPACE, "flux-receiver", url=f"{flux.url}/hook/abc", hmacKey="the-key")
        recipe.install()
        run = run_named_in(still_waiting(reconcile()))
        assert flux.tries == []

        person("bob", "release-managers").answer(run)

        assert eventually(lambda: syncs)[0].returncode == 0
        assert shop.exists("deployment", "web")
        assert flux.event("RunPassed")["data"]["run"] == run
