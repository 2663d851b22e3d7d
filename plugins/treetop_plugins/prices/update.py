"""Fetches newer prices and caps. Nothing is replaced until all of it has arrived and been read."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import httpx

from treetop.api import UserError
from treetop_plugins.prices import litellm, routers, tables

ROUTERS = {
    "openrouter": "https://openrouter.ai/api/v1",
    "orcarouter": "https://api.orcarouter.ai/v1",
}
_TIMEOUT_S = 30.0


def update_catalogue(state_dir: Path, prices_url: str | None, caps_url: str | None) -> str:
    from genai_prices import UpdatePrices

    from treetop_plugins.prices import library

    with _keeping_the_old("prices"):
        snapshot = (UpdatePrices(url=prices_url) if prices_url else UpdatePrices()).fetch()
        if snapshot is None or not snapshot.providers:
            raise ValueError("it lists no models")
    with _keeping_the_old("caps"):
        limits = litellm.limits_from(_get(caps_url or litellm.URL).json())
        if not limits:
            raise ValueError("it lists no models")
    with _keeping_the_old("prices"):
        made = library.tables(limits, snapshot, whole=True)
        made.source = f"genai-prices, updated {date.today()}"
        made.save(state_dir / tables.UPDATED)
    return (
        f"Updated the prices of {len(made.prices):,} models and the limits of {len(made.limits):,}."
    )


def update_router(state_dir: Path, router: str) -> str:
    url = ROUTERS.get(router.lower(), router).rstrip("/").removesuffix("/models") + "/models"
    with _keeping_the_old("the router's models"):
        made = routers.tables_from(
            _get(url).content, f"{httpx.URL(url).host}, updated {date.today()}"
        )
        if not made.limits:
            raise ValueError("it lists no models")
        made.save(state_dir / tables.ROUTER)
    return (
        f"Updated the prices of {len(made.prices):,} models and the limits of {len(made.limits):,}."
    )


def _get(url: str) -> httpx.Response:
    return httpx.get(url, timeout=_TIMEOUT_S, follow_redirects=True).raise_for_status()


@contextmanager
def _keeping_the_old(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # two HTTP libraries, pydantic and the disk each have their own
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = (
            f"HTTP {status}" if status else str(error).partition("\n")[0] or type(error).__name__
        )
        raise UserError(
            f"Could not update {what} ({cause}); the old prices and caps stay."
        ) from None
