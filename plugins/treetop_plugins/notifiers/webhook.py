"""Posts alerts to a URL, as plain JSON that Discord also accepts, or in Slack's shape."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from treetop.api import Alert, Context, Notifier, UserError, hookimpl
from treetop_plugins.notifiers import summary_lines

logger = logging.getLogger(__name__)

_LONGEST_WAIT_S = 120.0
_MAX_CHAT_LINES = 10
# Discord refuses a message of over 2,000 characters.
_MAX_CONTENT_LENGTH = 1900
# "Request Timeout" and "Too Many Requests". Any other 4xx would only be given again.
_RETRIED_CLIENT_ERRORS = (408, 429)


class Settings(Struct, forbid_unknown_fields=True):
    """The `[plugins.webhook]` table. `target` is the URL, which is treated as a secret."""

    target: str | None = None
    format: Literal["json", "slack"] | None = None
    timeout_s: Annotated[float, Meta(gt=0)] = 10.0
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    backoff_s: Annotated[float, Meta(ge=0)] = 1.0


class _Failure(NamedTuple):
    """Why one attempt failed, and whether and when to try again."""

    cause: str
    can_retry: bool = True
    retry_after_s: float | None = None


class Webhook(Notifier):
    """Posts each batch of alerts in one request, and retries with growing waits."""

    name = "webhook"

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._settings = settings

    def notify(self, alerts: Sequence[Alert]) -> None:
        body = _slack_body(alerts) if self._is_slack() else _json_body(alerts)
        retries = 0
        while (failure := self._post(body)) is not None:
            logger.info("Attempt %d to post failed: %s.", retries + 1, failure.cause)
            if not failure.can_retry or retries == self._settings.retries:
                raise UserError(f"{len(alerts)} not delivered ({failure.cause})")
            wait_s = failure.retry_after_s
            if wait_s is None:
                wait_s = self._settings.backoff_s * 2**retries
            time.sleep(min(wait_s, _LONGEST_WAIT_S))
            retries += 1

    def _is_slack(self) -> bool:
        if self._settings.format is not None:
            return self._settings.format == "slack"
        return "://hooks.slack.com/" in self._url

    def _post(self, body: dict[str, Any]) -> _Failure | None:
        """Make one attempt. Returns None if it succeeded."""
        import httpx  # This takes 0.2 s, which only the notifier's thread need wait for.

        try:
            response = httpx.post(self._url, json=body, timeout=self._settings.timeout_s)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Only the type is named, since the text could hold the URL.
            return _Failure(type(error).__name__)
        if response.is_success:
            return None
        status = response.status_code
        return _Failure(
            f"HTTP {status}",
            can_retry=status >= 500 or status in _RETRIED_CLIENT_ERRORS,
            retry_after_s=_parse_retry_after(response.headers.get("retry-after", "")),
        )


def _json_body(alerts: Sequence[Alert]) -> dict[str, Any]:
    return {
        "schema": 1,
        "alerts": [alert.as_json() for alert in alerts],
        # Discord reads these two keys. Without the second, a label could ping @everyone.
        "content": _discord_content(alerts),
        "allowed_mentions": {"parse": []},
    }


def _discord_content(alerts: Sequence[Alert]) -> str:
    """The messages in a code block, where a label cannot turn into a link or a heading."""
    text = "\n".join(summary_lines(alerts, limit=_MAX_CHAT_LINES)).replace("`", "'")
    return f"treetop\n```\n{text[:_MAX_CONTENT_LENGTH]}\n```"


def _slack_body(alerts: Sequence[Alert]) -> dict[str, Any]:
    import html

    text = "\n".join(["treetop", *summary_lines(alerts, limit=_MAX_CHAT_LINES)])
    # Unescaped, a label such as <!channel> would ping everyone.
    return {"text": html.escape(text, quote=False), "mrkdwn": False}


def _parse_retry_after(header: str) -> float | None:
    """The wait that a `Retry-After` header asks for, as seconds or as a date."""
    from email.utils import parsedate_to_datetime

    try:
        if header[:1].isdigit():
            return float(header)
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None


@hookimpl
def treetop_notifiers(context: Context) -> Iterator[Notifier]:
    """Register the notifier, if the user has given it a target."""
    settings = context.settings(Settings)
    if settings.target is None:
        return
    if not settings.target.startswith(("http://", "https://")):
        raise UserError(
            "needs an http or https URL, as in --notify webhook=https://example.com/hook"
        )
    yield Webhook(settings.target, settings)
