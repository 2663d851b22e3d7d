"""The output limit that each version of Claude Code asks for, for logs that do not record it."""

from functools import lru_cache


@lru_cache(maxsize=256)
def default_cap(version: str | None, model: str | None) -> int | None:
    """Return the usual `max_tokens`, or None if the version is unknown.

    It was observed in 2.1.29, 2.1.222 and 2.1.358. A version in between takes the older figure.
    """
    try:
        number = tuple(int(part) for part in (version or "").split("."))
    except ValueError:
        return None
    if number < (2, 1, 222) or (model or "").startswith("claude-haiku-4"):
        return 32_000
    if number < (2, 1, 358):
        return 64_000
    return 128_000
