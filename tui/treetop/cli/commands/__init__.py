"""The built-in commands. Each module is named after its command, and defines it as `command`."""

NAMES = (
    "compare",
    "completion",
    "demo",
    "doctor",
    "events",
    "explain",
    "history",
    "plugins",
    "replay",
    "report",
    "snapshot",
    "status",
    "timeline",
    "top",
    "watch",
)
