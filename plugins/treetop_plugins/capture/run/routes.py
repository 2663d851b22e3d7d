"""Decides which of a command's base URLs get a tap, and what the user must be told about that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import httpx

from treetop.api import Context, UserError, printable
from treetop_plugins.capture.no_proxy import no_proxy_variables
from treetop_plugins.capture.run import programs
from treetop_plugins.capture.run.command_line import CommandLine
from treetop_plugins.capture.run.dotenv_files import find_dotenv_files
from treetop_plugins.capture.run.programs import ANTHROPIC_BASE_URL, GEMINI_BASE_URL
from treetop_plugins.capture.tap.proxy import upstream_url

# A variable that has no default here is tapped only if the user has set it.
_DEFAULT_BASE_URLS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    ANTHROPIC_BASE_URL: "https://api.anthropic.com",
    GEMINI_BASE_URL: "https://generativelanguage.googleapis.com",
    "OPENAI_API_BASE": None,
    "GOOGLE_VERTEX_BASE_URL": None,
    "OPENROUTER_BASE_URL": None,
    "ORCAROUTER_BASE_URL": None,
}
_OLDER_NAMES = {"OPENAI_BASE_URL": ["OPENAI_API_BASE"]}


@dataclass
class Routes:
    """Where a command's model calls are to go."""

    settings: Mapping[str, str]
    """The variables that the command would have alone, once it has loaded its `.env`."""
    network_env: Mapping[str, str]
    """The variables from which the taps take their proxy and their certificate authorities."""
    upstreams: dict[str, httpx.URL] = field(default_factory=dict)
    """For each variable that gets a tap, the base URL behind that tap."""
    extra_variables: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def variables(self, tap_for: Callable[[httpx.URL], str]) -> dict[str, str]:
        """Return the variables to set for the command.

        `tap_for` takes an upstream's origin, and returns the URL of a tap in front of it.
        """
        variables = self.extra_variables | no_proxy_variables(self.settings)
        for name, upstream in self.upstreams.items():
            origin = upstream.copy_with(raw_path=b"/")
            # The base URL keeps its path, which some clients look at.
            variables[name] = tap_for(origin) + upstream.raw_path.decode().rstrip("/")
        return variables


def plan_routes(context: Context, command: Sequence[str]) -> Routes:
    """Work out the routes for a command. Raise `UserError` for a base URL that is no URL."""
    return _Planner(context, CommandLine(command, context.cwd)).plan()


def claude_code_notice(context: Context) -> str | None:
    """Return the sentence that says why Claude Code would pass the tap by, if it would."""
    path = programs.claude_code_override(context)
    if path is None:
        return None
    return (
        f"{printable(str(path))} sets {ANTHROPIC_BASE_URL}, which outranks the tap's, so Claude "
        "Code's calls pass the tap by. `treetop capture` reads them from its logs."
    )


class _Planner:
    """Holds the routes for one command while they are being worked out."""

    def __init__(self, context: Context, command: CommandLine) -> None:
        self._context = context
        self._program = command.program
        self._files = find_dotenv_files(context, command)
        self._settings = self._files.agreed_values() | dict(context.env)
        network_env = self._settings if self._files.is_certain else context.env
        self._routes = Routes(self._settings, network_env)
        self._invented: list[str] = []

    def plan(self) -> Routes:
        for name in _DEFAULT_BASE_URLS:
            self._route(name)
        self._allow_for_claude_code()
        self._allow_for_gemini_cli()
        if self._invented:
            self._routes.notices.append(
                f"setting {', '.join(self._invented)} can change what a program does (its "
                "gateway, sign-in, features or usage reports); `treetop capture` changes nothing."
            )
        return self._routes

    def _route(self, name: str) -> None:
        """Give a variable the upstream that the command would use alone, if that is known."""
        for source in (name, *_OLDER_NAMES.get(name, ())):
            if text := self._context.env.get(source):
                self._route_as_set(name, source, text)
                return
            if path := self._files.doubt_about(source):
                if _DEFAULT_BASE_URLS[name] or self._files.is_named(source):
                    self._leave_alone(name, f"the command may take it from {printable(str(path))}")
                return
            if text := self._settings.get(source):
                self._route_as_in_file(name, text)
                return
        if default := _DEFAULT_BASE_URLS[name]:
            self._routes.upstreams[name] = httpx.URL(default)
            self._invented.append(name)

    def _route_as_set(self, name: str, source: str, text: str) -> None:
        try:
            self._routes.upstreams[name] = upstream_url(text)
        except ValueError as error:
            raise UserError(f"{source} cannot be used: {error}.") from None

    def _route_as_in_file(self, name: str, text: str) -> None:
        path = printable(str(next(iter(self._files.likely))))
        try:
            upstream = upstream_url(text)
        except ValueError:
            self._leave_alone(name, f"its value in {path} is no URL")
            return
        if self._has_other_key_than_file(name) and not self._files.is_certain:
            # A program that ignores the file would send the environment's key to this gateway.
            self._leave_alone(name, f"{path} and the environment hold different keys")
            return
        self._routes.upstreams[name] = upstream
        self._routes.network_env = self._settings
        self._routes.notices.append(f"{name} leads to {upstream.host}, as {path} says.")

    def _has_other_key_than_file(self, name: str) -> bool:
        vendor = name.removeprefix("GOOGLE_").partition("_")[0]
        key_name = f"{vendor}_API_KEY"
        own_key = self._context.env.get(key_name)
        files_key = self._files.agreed_values().get(key_name)
        return bool(own_key and files_key) and own_key != files_key

    def _leave_alone(self, name: str, reason: str) -> None:
        self._routes.notices.append(
            f"{name} is not tapped, since {reason}. Its calls are neither counted nor braked; "
            "`treetop capture` needs no base URL."
        )

    def _allow_for_claude_code(self) -> None:
        if self._program not in programs.CLAUDE_CODE:
            return
        if notice := claude_code_notice(self._context):
            self._routes.notices.append(notice)
        elif ANTHROPIC_BASE_URL in self._invented:
            self._routes.extra_variables |= programs.CLAUDE_CODE_FIRST_PARTY

    def _allow_for_gemini_cli(self) -> None:
        if GEMINI_BASE_URL not in self._invented:
            return
        if not programs.gemini_cli_rejects_base_url(self._context, self._settings):
            return
        if self._program in programs.GEMINI_CLI:
            del self._routes.upstreams[GEMINI_BASE_URL]
            self._invented.remove(GEMINI_BASE_URL)
            self._leave_alone(GEMINI_BASE_URL, "Gemini CLI would refuse to sign in")
        elif self._files.is_named("GEMINI_API_KEY") or "GEMINI_API_KEY" in self._settings:
            # The command may start Gemini CLI, and may as well use an SDK that needs the tap.
            self._routes.extra_variables |= programs.GEMINI_CLI_API_KEY_AUTH
