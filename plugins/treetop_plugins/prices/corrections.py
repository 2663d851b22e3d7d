"""What neither genai-prices nor LiteLLM gets right. Name the source of each correction."""

from datetime import UTC, datetime

from msgspec import structs

from treetop.api import Price, Tariff

# What Claude's fast mode costs, as a factor on the rates of all tokens. Anthropic has retired fast
# mode on these models, so the lists have dropped it, but older logs have such calls.
# Run `scripts/regenerate_tables.py` after a change.
FAST_MODE_FACTORS = {
    # $30 for input and $150 for output, where the standard rates are $5 and $25:
    # https://openrouter.ai/anthropic/claude-opus-4.6-fast
    # The factor also covers the cache: https://github.com/vellum-ai/vellum-assistant/pull/22021
    "claude-opus-4-6": 6.0,
    # LiteLLM listed this factor in May 2026: https://github.com/BerriAI/litellm/pull/29238
    "claude-opus-4-7": 6.0,
}

# DeepSeek's peak hours began on one day, and were limited to weekdays on another. The format of
# genai-prices can say neither, as its comments on deepseek-v4-pro explain.
_PEAK_HOURS = ((1 * 3600, 4 * 3600), (6 * 3600, 10 * 3600))
_PEAK_SINCE = datetime(2026, 8, 17, tzinfo=UTC).timestamp()
_WEEKDAYS_ONLY_SINCE = datetime(2026, 8, 23, tzinfo=UTC).timestamp()
_MONDAY_TO_FRIDAY = (0, 1, 2, 3, 4)


def corrected(key: str, price: Price) -> Price:
    """Return a price from genai-prices, with DeepSeek's peak hours on the right days."""
    has_peak_hours = any(tariff.hours in _PEAK_HOURS for tariff in price.tariffs)
    if not key.startswith("deepseek/") or not has_peak_hours:
        return price
    listed_dates = {tariff.since for tariff in price.tariffs}
    tariffs = []
    for since in sorted({*listed_dates, _PEAK_SINCE, _WEEKDAYS_ONLY_SINCE}):
        latest = max(date for date in listed_dates if date <= since)
        tariffs += _from_date([each for each in price.tariffs if each.since == latest], since)
    return structs.replace(price, tariffs=tuple(tariffs))


def _from_date(tariffs: list[Tariff], since: float) -> list[Tariff]:
    """Return DeepSeek's tariffs as they hold from a date on."""
    weekdays = _MONDAY_TO_FRIDAY if since >= _WEEKDAYS_ONLY_SINCE else None
    dated = []
    for tariff in tariffs:
        if tariff.hours is None:
            dated.append(structs.replace(tariff, since=since))
        elif since >= _PEAK_SINCE:
            dated.append(structs.replace(tariff, since=since, weekdays=weekdays))
    return dated
