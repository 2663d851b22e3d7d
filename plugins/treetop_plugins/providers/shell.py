"""What a shell command in a tool's arguments tells about the tool."""

import re

# It matches undecoded JSON, in which a command begins after a quote, a separator or a `\n`.
_SLEEP = re.compile(rb"""(?:["';&]|\\n|\bdo)\s*sleep [\d$]""")


def sleeps(arguments: bytes) -> bool:
    """Whether the arguments hold a `sleep` command, with which an agent waits for something."""
    # For bytes, `find` takes half as long as `in`, and nearly every command is searched.
    return arguments.find(b"sleep ") >= 0 and _SLEEP.search(arguments) is not None
