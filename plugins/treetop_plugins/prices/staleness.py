"""Keeps the prices of an out-of-date mirror from replacing newer ones.

The genai-prices data does not say when it was made, so its age is judged from what it holds.
"""

from treetop.api import Price
from treetop_plugins.prices.tables import Tables


def newer(fetched: Price | None, known: Price | None) -> Price | None:
    """Return the fetched price, unless the known one has a later change of its rates."""
    if fetched is None or known is None:
        return fetched or known
    return known if _last_change(known) > _last_change(fetched) else fetched


def keep_newer_prices(fetched: Tables, previous: Tables, installed: Tables) -> list[str]:
    """Take the out-of-date prices out of `fetched`, and return their keys, sorted.

    The price from the previous update takes the place of each. If there is none, the key is left
    without a price, so that the installed one applies.
    """
    known_keys = installed.prices.keys() | previous.prices.keys()
    is_older_copy = _is_older_copy(set(fetched.prices), known_keys)
    stale_keys = []
    for key in sorted(known_keys & fetched.prices.keys()):
        known = newer(previous.price(key), installed.price(key))
        offered = fetched.price(key)
        if known is None or offered is None or known.tariffs == offered.tariffs:
            continue
        if is_older_copy or newer(offered, known) is known:
            stale_keys.append(key)
            del fetched.prices[key]
    if stale_keys or is_older_copy:
        fetched.prices = previous.prices | fetched.prices
        fetched.names = previous.names | fetched.names
        fetched.limits = previous.limits | fetched.limits
    return stale_keys


def _is_older_copy(fetched_keys: set[str], known_keys: set[str]) -> bool:
    """Whether the fetched list is an earlier state of the known one.

    The list gains far more models than it drops or renames. One that shares less than half of the
    known models is no copy, but someone's own list.
    """
    if len(fetched_keys & known_keys) < len(known_keys) / 2:
        return False
    return len(known_keys - fetched_keys) > len(fetched_keys - known_keys)


def _last_change(price: Price) -> float:
    return max(tariff.since for tariff in price.tariffs)
