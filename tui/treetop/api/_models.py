"""Model names, as vendors, clouds and routers spell them."""

import re
from functools import lru_cache

_CLOUD_PREFIX = re.compile(r"^(?:[a-z-]+\.)?anthropic\.")
_DEPLOYMENT = re.compile(r"\[1m\]$|-v\d+:\d+$|@.*$")
_RELEASE_DATE = re.compile(r"-20\d{6}$|-20\d\d-\d\d-\d\d$")
_VERSION_FIRST = re.compile(r"^claude-(\d+(?:[.-]\d+)?)-(opus|sonnet|haiku|fable)")


@lru_cache(maxsize=4096)
def canonical_model(name: str) -> str:
    """The name without its router, cloud or release date, for comparing and looking up.

    `anthropic/claude-4.6-sonnet-20260217` becomes `claude-sonnet-4-6`.
    """
    name = _CLOUD_PREFIX.sub("", name.strip().lower().rpartition("/")[2])
    name = _RELEASE_DATE.sub("", _DEPLOYMENT.sub("", name))
    if name.startswith("claude-"):
        return _VERSION_FIRST.sub(r"claude-\2-\1", name).replace(".", "-")
    return name
