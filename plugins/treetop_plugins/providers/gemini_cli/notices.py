"""What the `info` and `error` messages of Gemini CLI mean. They have only text, and no code."""

import re

CANCELLED = "Request cancelled."
# With these, the program ends a turn by itself, and waits for the user.
_HALTS = (
    "The request has been halted",
    "reached the maximum number of turns",
    "Agent execution stopped",
    "exceed the context window limit",
    "exceed the remaining context window limit",
)
_FINISH_REASONS = {
    "truncated due to token limits": "MAX_TOKENS",
    "stopped due to safety reasons": "SAFETY",
    "stopped due to recitation policy": "RECITATION",
    "stopped due to unsupported language": "LANGUAGE",
    "stopped due to forbidden terms": "BLOCKLIST",
    "stopped due to prohibited content": "PROHIBITED_CONTENT",
    "stopped due to sensitive personally identifiable information": "SPII",
    "stopped due to malformed function call": "MALFORMED_FUNCTION_CALL",
    "stopped due to image safety violations": "IMAGE_SAFETY",
    "stopped due to unexpected tool call": "UNEXPECTED_TOOL_CALL",
    "stopped for other reasons": "OTHER",
}
# The server's JSON can be quoted within more JSON.
_HTTP_STATUS = re.compile(r"(?:code|status)\W{1,8}([45]\d\d)\b", re.IGNORECASE)


def is_halt(text: str) -> bool:
    """Whether the notice says that the program has ended the turn."""
    return any(phrase in text for phrase in _HALTS)


def finish_reason(text: str) -> str | None:
    """Return the API's `finishReason` that a notice stands for, if it stands for one."""
    for phrase, reason in _FINISH_REASONS.items():
        if f"Response {phrase}" in text:
            return reason
    return None


def api_error(text: str) -> str | None:
    """Return the HTTP status of a failed request, or None if the error is about something else."""
    if "[API Error" not in text:
        return None
    status = _HTTP_STATUS.search(text)
    return status[1] if status else "api_error"
