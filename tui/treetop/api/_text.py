"""One way to write each kind of figure, for the screen, reports and alert messages alike."""

import re

UNKNOWN = "–"

# Controls, line separators, direction overrides and surrogates: what a terminal would obey or choke on.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def printable(text: str) -> str:
    """The text on one line, with nothing that a terminal would act on."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text).strip()


def format_tokens(count: float | None) -> str:
    """`950`, `1.5k`, `412k`, `3.2M`: at most four characters."""
    if count is None:
        return UNKNOWN
    for unit in ("", "k", "M", "G", "T"):
        if count < 999.5:
            return f"{count:.1f}{unit}" if unit and count < 9.95 else f"{count:.0f}{unit}"
        count /= 1000
    return f"{count:.0f}P"


def format_usd(usd: float | None) -> str:
    """`$412`, `$1.27`, `$0.011`, `$0.0007`: a fraction of a cent is never rounded to nothing."""
    if usd is None:
        return UNKNOWN
    if usd < 0:
        return "-" + format_usd(-usd)
    if usd == 0:
        return "$0"
    if usd < 0.00005:
        return "<$.0001"
    if usd >= 99_999.5:
        return "$" + format_tokens(usd)
    decimals = 4 if usd < 0.00995 else 3 if usd < 0.0995 else 2 if usd < 99.995 else 0
    return f"${usd:,.{decimals}f}"


def format_seconds(seconds: float | None) -> str:
    """`0.8s`, `26.1s`, `191s`, `12m`, `3.4h`, `12d`: at most five characters."""
    if seconds is None:
        return UNKNOWN
    if seconds < 99.95:
        return f"{seconds:.1f}s"
    if seconds < 599.5:
        return f"{seconds:.0f}s"
    if seconds < 5970:
        return f"{seconds / 60:.0f}m"
    return f"{seconds / 3600:.1f}h" if seconds < 172_800 else f"{seconds / 86_400:.0f}d"


def format_percent(share: float | None) -> str:
    """A share of 1 in whole percent. Only all of it reads as 100%."""
    if share is None:
        return UNKNOWN
    return "99%" if 0.99 < share < 0.999 else f"{share:.0%}"
