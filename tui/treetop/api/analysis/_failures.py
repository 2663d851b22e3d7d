"""What an error means, and what to do about it."""

import re

# Each row has a pattern for an error's status or type, what it means, and what to do about it.
_EXPLANATIONS = (
    (
        r"^429|rate.?limit|usage.?limit|quota|exhausted",
        "a rate limit",
        "Wait, or run fewer agents.",
    ),
    (r"^40[13]|auth|permission", "a refused login or key", "Check its credentials."),
    (r"^402|billing|credit|budget", "a spending limit", "Check its account or budget."),
    (r"^404|not.?found", "an unknown model or address", "Check its model and base URL."),
    (r"^413|context|too.?long", "a prompt that is too long", "Compact it, or start afresh."),
    (r"^5\d\d|overload|server|unavailable", "a fault at the vendor", "Try again later."),
    (r"connect|network|timeout", "a lost connection", "Check the network, and try again."),
    (r"refus|filter|safety|block|prohibited|recitation|policy", "a refusal", "Reword its task."),
)


def describe_failure(error: str | None, attempts: int = 0) -> tuple[str, str]:
    """Return a phrase such as `failed on a rate limit (429)`, and a sentence of advice."""
    text = f"failed after {attempts} attempts" if attempts > 1 else "failed"
    if error is None:
        return f"{text}, and its log does not say why", "Look at its output."
    for pattern, meaning, advice in _EXPLANATIONS:
        if re.search(pattern, error, re.IGNORECASE):
            return f"{text} on {meaning} ({error})", advice
    return f"{text} ({error})", "Look at its output."
