"""What is wrong with a policy's `notify`. A URL that is in a Secret is judged each time that it is used."""

from collections.abc import Sequence

from webhook.api.notify import Notify
from webhook.checks.location import Location
from webhook.languages.cel import has_template
from webhook.policy.confinement import confine_notify
from webhook.policy.teams import Teams
from webhook.reporting.notifications.record import parse_receiver


def check_notify(entries: Sequence[Notify], namespace: str, teams: Teams | None, location: Location) -> None:
    """`namespace` is a Gate's."""
    for index, entry in enumerate(entries):
        at = location.at(index)
        if not (entry.url or entry.secret_ref):
            at.report("needs a url, or a secretRef to a Secret that has one")
        elif entry.url and has_template(entry.url):
            at.at("url").report("takes no $[[ ]]")
        elif entry.url and at.at("url").compile(parse_receiver, entry.url) is None:
            continue
        elif namespace:
            confine_notify(entry, namespace, teams, at)
