"""Fetches newer prices and caps. The old ones stay until all of the new have been read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import httpx

from treetop.api import UserError, format_count
from treetop_plugins.prices import litellm, routers, staleness, tables
from treetop_plugins.prices.tables import Tables

ROUTERS = {
    "openrouter": "https://openrouter.ai/api/v1",
    "orcarouter": "https://api.orcarouter.ai/v1",
}
_TIMEOUT_S = 30.0


def update_catalogue(state_dir: Path, prices_url: str | None, caps_url: str | None) -> str:
    """Store the latest prices from genai-prices and caps from LiteLLM, or from their mirrors.

    Return what to tell the user about it. Raise UserError if any step fails.
    """
    from genai_prices import UpdatePrices

    from treetop_plugins.prices import library

    with _as_user_error("prices"):
        updater = UpdatePrices(url=prices_url) if prices_url else UpdatePrices()
        snapshot = updater.fetch()
        if snapshot is None or not snapshot.providers:
            raise ValueError("it lists no models")
    with _as_user_error("caps"):
        litellm_table = _get(caps_url or litellm.URL).json()
        limits = litellm.limits_from(litellm_table)
        if not limits:
            raise ValueError("it lists no models")
    with _as_user_error("prices"):
        updated = library.tables(limits, snapshot, all_hosts=True)
        updated.source = f"genai-prices, updated {date.today()}"
        litellm.add_supplements(updated, litellm_table)
        installed = library.tables({}, all_hosts=True)
        previous = _previous_update(state_dir, updated.library_version)
        kept = staleness.keep_newer_prices(updated, previous, installed)
        updated.save(state_dir / tables.UPDATED)
    if not kept:
        return _summary(updated)
    return (
        f"{_summary(updated)} The source is out of date, so treetop kept its newer prices "
        f"for {len(kept):,} of its models, such as {kept[0]}."
    )


def _previous_update(state_dir: Path, library_version: str) -> Tables:
    """Return the update that is in use, or empty tables if none is."""
    with suppress(OSError, ValueError, RecursionError):
        previous = tables.load_checked(state_dir / tables.UPDATED)
        if previous.library_version == library_version:
            return previous
    return Tables()


def update_router(state_dir: Path, router: str) -> str:
    """Store the prices and caps of a router, which is one of `ROUTERS` or a base URL.

    Return a sentence that says what was stored. Raise UserError if any step fails.
    """
    base_url = ROUTERS.get(router.lower(), router)
    url = base_url.rstrip("/").removesuffix("/models") + "/models"
    with _as_user_error("the router's models"):
        body = _get(url).content
        updated = routers.tables_from(body, f"{httpx.URL(url).host}, updated {date.today()}")
        if not updated.limits:
            raise ValueError("it lists no models")
        updated.save(state_dir / tables.ROUTER)
    return _summary(updated)


def _summary(updated: Tables) -> str:
    models = format_count(len(updated.prices), "model")
    return f"Updated the prices of {models} and the limits of {len(updated.limits):,}."


def _get(url: str) -> httpx.Response:
    return httpx.get(url, timeout=_TIMEOUT_S, follow_redirects=True).raise_for_status()


@contextmanager
def _as_user_error(what: str) -> Iterator[None]:
    """Turn any failure into one sentence that says what could not be updated."""
    try:
        yield
    except Exception as error:  # Two HTTP libraries, pydantic and the disk each raise their own.
        message = f"Could not update {what} ({_cause(error)}); the old prices and caps stay."
        raise UserError(message) from None


def _cause(error: Exception) -> str:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if status:
        return f"HTTP {status}"
    first_line = str(error).partition("\n")[0]
    return first_line or type(error).__name__
