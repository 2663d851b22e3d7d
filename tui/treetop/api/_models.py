"""Model names, as vendors, clouds and routers spell them."""

import re
from functools import lru_cache

_CLOUD_PREFIX = re.compile(r"^(?:[a-z-]+\.)?anthropic\.")
_DEPLOYMENT_SUFFIX = re.compile(r"\[1m\]$|-v\d+:\d+$|@.*$")
_RELEASE_DATE = re.compile(r"-20\d{6}$|-20\d\d-\d\d-\d\d$")
_VERSION_FIRST = re.compile(r"^claude-(\d+(?:[.-]\d+)?)-(opus|sonnet|haiku|fable)")


@lru_cache(maxsize=4096)
def canonical_model(name: str) -> str:
    """Return a model's name without its router, cloud or release date.

    Use it to compare names and to look them up. For example,
    `anthropic/claude-4.6-sonnet-20260217` becomes `claude-sonnet-4-6`.
    """
    name = name.strip().lower()
    name = name.rpartition("/")[2]
    name = _CLOUD_PREFIX.sub("", name)
    name = _DEPLOYMENT_SUFFIX.sub("", name)
    name = _RELEASE_DATE.sub("", name)
    if name.startswith("claude-"):
        # Routers write `claude-4.6-sonnet` where Anthropic writes `claude-sonnet-4-6`.
        name = _VERSION_FIRST.sub(r"claude-\2-\1", name)
        name = name.replace(".", "-")
    return name
