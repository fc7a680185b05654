"""A notification as the body of a request."""

import re

import orjson

from webhook.api.notify import Format
from webhook.meta.objects import Json
from webhook.meta.text import shorten
from webhook.reporting.notifications.notification import MAX_TEXT_LENGTH, Notification

SOURCE = "/holdfast"
TYPE_PREFIX = "dev.holdfast."

# https://docs.slack.dev/reference/block-kit/composition-objects/text-object
_MAX_SLACK_TEXT = 3000
# Where a mention or a link could begin. Other chat servers take Slack's format, and look for these in any text.
_LIVE_IN_CHAT = re.compile(r"(?<![A-Za-z0-9])@|:(?=//)|\](?=\()|\bwww(?=\.)|\bmailto(?=:)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def encode(notification: Notification, form: Format) -> tuple[dict[str, str], bytes]:
    """The headers and the body."""
    return _for_slack(notification) if form == "Slack" else _as_cloud_event(notification)


def _as_cloud_event(notification: Notification) -> tuple[dict[str, str], bytes]:
    # Here, so that only a process that sends pays for the import.
    from cloudevents.core.bindings.http import to_structured_event
    from cloudevents.core.v1.event import CloudEvent

    attributes = {
        "id": notification.id,
        "source": SOURCE,
        "type": TYPE_PREFIX + notification.reason.lower(),
        "subject": notification.subject,
        "time": notification.time,
        "datacontenttype": "application/json",
    }
    data = {
        "reason": notification.reason,
        "policy": notification.policy and str(notification.policy),
        "user": notification.user or None,
        "message": shorten(notification.message, MAX_TEXT_LENGTH),
        "hints": list(notification.hints) or None,
        **notification.details,
    }
    message = to_structured_event(CloudEvent(attributes, {k: v for k, v in data.items() if v is not None}))
    return message.headers, message.body


def _for_slack(notification: Notification) -> tuple[dict[str, str], bytes]:
    """All of it is plain text, because objects, logs and reasons are written by the people whom it is about."""
    by = f", by {notification.user}" if notification.user else ""
    parts = (f"{notification.reason}: {notification.subject}{by}", notification.message, "\n".join(notification.hints))
    texts = [text for text in map(_inert, parts) if text.strip()]
    body: Json = {
        "text": "\n".join(texts),
        "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}} for text in texts],
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }
    return {"Content-Type": "application/json"}, orjson.dumps(body)


def _inert(text: str, length: int = _MAX_SLACK_TEXT) -> str:
    """It is shortened before it is escaped, so that no escape is cut in two."""
    broken = _LIVE_IN_CHAT.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", shorten(text, length))
    escaped = broken.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return escaped if len(escaped) <= _MAX_SLACK_TEXT else _inert(text, length * 3 // 4)
