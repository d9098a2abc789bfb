"""What a webhook request says, and how it is signed."""

import base64
import hmac
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec

from stream_hawkes.messages.alerts import Alert

_MAX_TEXT = 400
_MAX_URL = 1000
# Slack pings on <!channel>. Mattermost, Rocket.Chat and Discord also ping on a bare @name, and
# read [words](link) as a link.
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "＠", "[": "［", "]": "］"})


def body_of(alert: Alert, format: str) -> bytes:
    if format == "json":
        return msgspec.json.encode(alert)
    return msgspec.json.encode(
        {"text": _chat_text(alert), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    )


def headers_of(alert_id: str, body: bytes, key: bytes | None, now: float) -> dict[str, str]:
    """As in the Standard Webhooks specification, so that its libraries can verify a request."""
    timestamp = str(int(now))
    headers = {
        "content-type": "application/json",
        "user-agent": "stream-hawkes",
        "webhook-id": alert_id,
        "webhook-timestamp": timestamp,
    }
    if key is not None:
        digest = hmac.digest(key, f"{alert_id}.{timestamp}.".encode() + body, "sha256")
        headers["webhook-signature"] = "v1," + base64.b64encode(digest).decode()
    return headers


def _chat_text(alert: Alert) -> str:
    subject = alert.series_id or f"post {alert.post_id}"
    if alert.author:
        subject += f" by {alert.author}"
    when = datetime.fromtimestamp(alert.step_time or alert.time, UTC)
    lines = [
        f"{alert.kind.capitalize()} {alert.status} ({alert.severity}) "
        f"at {when:%Y-%m-%d %H:%M} UTC: {subject}",
        alert.why,
    ]
    if alert.drivers:
        posts = (f"{driver.post_id} ({driver.count:,})" for driver in alert.drivers)
        lines.append("Driven by " + ", ".join(posts))
    if alert.text:
        lines.append(f"“{alert.text}”")
    lines = [_inert(line) for line in lines]
    if alert.url and alert.url.startswith(("http://", "https://")) and len(alert.url) <= _MAX_URL:
        lines.append(quote(alert.url, safe="%/:?#=&+,;").translate(_INERT))
    return "\n".join(lines)


def _inert(text: str) -> str:
    text = " ".join(text.split())
    return (text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…").translate(_INERT)
