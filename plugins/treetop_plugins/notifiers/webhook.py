"""Posts alerts to a URL, as plain JSON or in Slack's shape."""

import html
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from treetop.api import Alert, Context, Notifier, UserError, hookimpl
from treetop_plugins.notifiers import alert_json, summary

_LONGEST_WAIT_S = 120.0


class Settings(Struct, forbid_unknown_fields=True):
    target: str | None = None
    format: Literal["json", "slack"] | None = None
    timeout_s: Annotated[float, Meta(gt=0)] = 10.0
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    backoff_s: Annotated[float, Meta(ge=0)] = 1.0


class Webhook(Notifier):
    name = "webhook"

    def __init__(self, url: str, settings: Settings) -> None:
        self._url, self._settings = url, settings

    def notify(self, alerts: Sequence[Alert]) -> None:
        import httpx  # 0.2 s, which only this thread need wait for

        settings = self._settings
        for attempt in range(settings.retries + 1):
            wait_s: float | None = None
            try:
                response = httpx.post(
                    self._url, json=self._body(alerts), timeout=settings.timeout_s
                )
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                failure = type(error).__name__  # its text could hold the URL, which is a secret
            else:
                if response.is_success:
                    return
                failure, wait_s = (
                    f"HTTP {response.status_code}",
                    _retry_after_s(response.headers.get("retry-after", "")),
                )
                if response.status_code < 500 and response.status_code not in (408, 429):
                    break
            if attempt < settings.retries:
                time.sleep(
                    min(
                        _LONGEST_WAIT_S,
                        settings.backoff_s * 2**attempt if wait_s is None else wait_s,
                    )
                )
        raise UserError(f"{len(alerts)} not delivered ({failure})")

    def _body(self, alerts: Sequence[Alert]) -> dict[str, Any]:
        if (
            self._settings.format or ("slack" if "://hooks.slack.com/" in self._url else "json")
        ) == "json":
            return {"schema": 1, "alerts": list(map(alert_json, alerts))}
        # Escaped, or a label such as <!channel> would ping everyone.
        return {
            "text": html.escape("\n".join(["treetop", *summary(alerts)]), quote=False),
            "mrkdwn": False,
        }


def _retry_after_s(header: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        wait_s = (
            float(header)
            if header[:1].isdigit()
            else parsedate_to_datetime(header).timestamp() - time.time()
        )
    except ValueError:
        return None
    return max(0.0, wait_s)


@hookimpl
def treetop_notifiers(context: Context) -> Iterator[Notifier]:
    settings = context.settings(Settings)
    if settings.target is not None:
        if not settings.target.startswith(("http://", "https://")):
            raise UserError(
                "needs an http or https URL, as in --notify webhook=https://example.com/hook"
            )
        yield Webhook(settings.target, settings)
