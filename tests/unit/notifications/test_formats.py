import json
import re
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.admission.world import NOW
from webhook.api.reference import PolicyRef
from webhook.reporting.notifications.formats import encode
from webhook.reporting.notifications.notification import Notification

LIVE = ["<!channel>", "<@U1>", "<#C1>", "<https://a.test|b>", "@here", "https://a.test", "www.a.test", "[a](b)", "&lt;"]
texts = st.lists(st.sampled_from([*LIVE, " ", "\n", "\x00", "\x1b[0m", "@", "<" * 700, "x" * 700]) | st.text()).map(
    "".join
)


def notification(**fields):
    about = {"id": "1", "reason": "RunFailed", "time": NOW, "subject": "Deployment shop/web", "message": "no"}
    return Notification(**about | fields)


def test_a_cloud_event_is_structured_json_and_leaves_out_what_is_unknown():
    sent = notification(policy=PolicyRef("gate", "shop"), details={"run": "r-1", "release": None})

    headers, body = encode(sent, "CloudEvents")

    assert headers == {"content-type": "application/cloudevents+json"}
    assert json.loads(body) == {
        "specversion": "1.0",
        "id": "1",
        "source": "/holdfast",
        "type": "dev.holdfast.runfailed",
        "subject": "Deployment shop/web",
        "time": "2030-01-02T03:04:05Z",
        "datacontenttype": "application/json",
        "data": {"reason": "RunFailed", "policy": "shop/gate", "message": "no", "run": "r-1"},
    }


@settings(derandomize=True, deadline=None, max_examples=150)
@given(texts)
def test_no_text_can_mention_or_link_in_slack_or_be_too_long_for_it(text):
    body = json.loads(encode(notification(subject=text, user=text, message=text, hints=(text,)), "Slack")[1])

    blocks = [block["text"] for block in body["blocks"]]
    assert all(block["type"] == "plain_text" and 0 < len(block["text"]) <= 3000 for block in blocks)
    for shown in (body["text"], *(block["text"] for block in blocks)):
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)|://|\]\(|\bwww\.|(?<![A-Za-z0-9])@\w", shown)
    assert (body["mrkdwn"], body["unfurl_links"]) == (False, False)


def test_slack_leaves_an_address_and_a_command_fit_to_copy():
    command = "holdfast waive shop deployment.apps/web -n shop --for 30m"

    body = json.loads(encode(notification(user="alice@example.com", hints=(command,)), "Slack")[1])

    assert body["text"] == f"RunFailed: Deployment shop/web, by alice@example.com\nno\n{command}"


def test_only_sending_loads_the_sdk():
    modules = "webhook.offline.check, webhook.server.webhook, webhook.controller.manager"
    code = f"import sys, {modules}; sys.exit('cloudevents' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
