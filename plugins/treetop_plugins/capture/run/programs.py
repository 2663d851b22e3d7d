"""What `run` must know about two agent programs that react to a base URL."""

import logging
from collections.abc import Mapping
from pathlib import Path

import msgspec

from treetop.api import Context

logger = logging.getLogger(__name__)

# These are the names of each program's command and of its package.
CLAUDE_CODE = ("claude", "claude-code")
GEMINI_CLI = ("gemini", "gemini-cli")
ANTHROPIC_BASE_URL = "ANTHROPIC_BASE_URL"
GEMINI_BASE_URL = "GOOGLE_GEMINI_BASE_URL"
# With this, Claude Code still fetches its organisation's managed settings behind a base URL.
CLAUDE_CODE_FIRST_PARTY = {"_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1"}
# With this, Gemini CLI signs in with its API key, as it would without a base URL.
GEMINI_CLI_API_KEY_AUTH = {"GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key"}


class _ClaudeCodeSettings(msgspec.Struct):
    """The part of a `settings.json` that matters here."""

    env: dict[str, object] = {}


def claude_code_override(context: Context) -> Path | None:
    """Return the settings file of Claude Code whose base URL outranks the environment's, if any."""
    user_folder = Path(context.env.get("CLAUDE_CONFIG_DIR") or context.home / ".claude")
    for path in (
        context.cwd / ".claude/settings.local.json",
        context.cwd / ".claude/settings.json",
        user_folder / "settings.json",
    ):
        try:
            settings = msgspec.json.decode(path.read_bytes(), type=_ClaudeCodeSettings)
        except (OSError, ValueError):
            logger.debug("%s was not read.", path, exc_info=True)
            continue
        if ANTHROPIC_BASE_URL in settings.env:
            return path
    return None


def gemini_cli_rejects_base_url(context: Context, settings: Mapping[str, str]) -> bool:
    """Say whether Gemini CLI would exit with "Invalid auth method selected" on seeing a base URL.

    It does so if it has to infer how to sign in, since it then infers a method that it rejects.
    """
    for switch in ("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"):
        if settings.get(switch) == "true":
            return False
    home = Path(context.env.get("GEMINI_CLI_HOME") or context.home)
    return not any(
        _selects_auth(folder / ".gemini/settings.json") for folder in (home, context.cwd)
    )


def _selects_auth(path: Path) -> bool:
    """The file may hold comments, so it is searched and not parsed."""
    try:
        return b'"selectedType"' in path.read_bytes()
    except OSError:
        return False
