"""Which base URLs `treetop run` taps, and where those taps lead."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from treetop_plugins.capture.run.routes import plan_routes

OPENAI = "OPENAI_BASE_URL"
GEMINI = "GOOGLE_GEMINI_BASE_URL"
FIRST_PARTY = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
VENDOR = "tap(api.openai.com)/v1"
GATEWAY_A = "OPENAI_BASE_URL=https://a.test/v1"
GATEWAY_B = "OPENAI_BASE_URL=https://b.test/v1"
LOADS_DOTENV = "from dotenv import load_dotenv\nload_dotenv()"


@pytest.fixture
def plan(home):
    """Return a function that gives the variables and the notices for a command in `~/work`."""

    def plan_in_project(*command, files=None, env=None):
        project = home / "work"
        project.mkdir(exist_ok=True)
        for name, text in (files or {}).items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        routes = plan_routes(SimpleNamespace(home=home, cwd=project, env=env or {}), command)
        return routes.variables(tap_for=lambda url: f"tap({url.host})"), routes.notices

    return plan_in_project


def test_each_base_url_keeps_its_upstream_and_its_path_and_inventions_take_one_line(plan):
    variables, notices = plan("app", env={"ANTHROPIC_BASE_URL": "https://gateway.test/claude/"})

    assert variables == {
        OPENAI: VENDOR,
        "ANTHROPIC_BASE_URL": "tap(gateway.test)/claude",
        GEMINI: "tap(generativelanguage.googleapis.com)",
    }
    (notice,) = notices
    assert f"{OPENAI}, {GEMINI} can change" in notice
    assert "treetop capture" in notice


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("node app.js", {".env": GATEWAY_A}, "tap(a.test)/v1"),
        ("app", {"../.env": GATEWAY_A}, "tap(a.test)/v1"),
        ("app", {".env": "OPENAI_API_BASE=https://a.test/v1"}, "tap(a.test)/v1"),
        ("python x/y/app.py", {"x/y/app.py": "", "x/.env": GATEWAY_A}, "tap(a.test)/v1"),
        ("python -m x.app", {"x/app.py": "", "x/.env": GATEWAY_A}, "tap(a.test)/v1"),
        (
            "python x/app.py",
            {"x/app.py": LOADS_DOTENV, "x/.env": GATEWAY_A, ".env": GATEWAY_B},
            "tap(a.test)/v1",
        ),
        ("app", {".env": "OTHER=1", ".env.example": GATEWAY_A}, VENDOR),
        ("app", {".env/pyvenv.cfg": ""}, VENDOR),
    ],
)
def test_the_gateway_is_that_of_the_file_which_the_program_would_load(
    plan, command, files, expected
):
    variables, _ = plan(*command.split(), files=files)
    assert variables[OPENAI] == expected


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (["python", "x/app.py"], {"x/app.py": "", "x/.env": GATEWAY_A, ".env": GATEWAY_B}),
        (["python", "x/app.py"], {"x/app.py": "", "x/.env": "OTHER=1", ".env": GATEWAY_B}),
        (["sh", "-c", "cd x && python app.py"], {"x/app.py": "", "x/.env": GATEWAY_A}),
        (["node", "--env-file=prod.env", "app.js"], {"prod.env": GATEWAY_A}),
        (["npm", "start"], {".env.local": GATEWAY_A}),
        (["app"], {".env": "OPENAI_BASE_URL=gateway"}),
        (["claude"], {".env": GATEWAY_A}),
    ],
)
def test_a_variable_that_is_in_doubt_is_left_to_the_program(plan, command, files):
    variables, notices = plan(*command, files=files)
    assert OPENAI not in variables
    assert f"{OPENAI} is not tapped" in notices[0]


def test_a_key_in_the_environment_is_not_sent_to_a_gateway_that_has_its_own(plan):
    files = {".env": f"{GATEWAY_A}\nOPENAI_API_KEY=for-the-gateway"}
    variables, _ = plan("app", files=files, env={"OPENAI_API_KEY": "for-the-vendor"})
    assert OPENAI not in variables


def test_a_dotenv_that_is_a_pipe_is_not_read(plan, home):
    os.mkfifo(home / ".env")
    variables, _ = plan("app")
    assert variables == {}


def test_the_environment_outranks_the_file(plan):
    variables, _ = plan("app", files={".env": GATEWAY_A}, env={OPENAI: "https://b.test"})
    assert variables[OPENAI] == "tap(b.test)"


def test_a_prompt_that_is_too_long_for_a_file_name_is_no_problem(plan):
    variables, _ = plan("app", "x" * 5000)
    assert variables[OPENAI] == VENDOR


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"])
def test_any_proxy_variable_exempts_the_tap(plan, name):
    variables, _ = plan("app", env={name: "http://proxy.test", "NO_PROXY": "own.test"})
    assert variables["NO_PROXY"] == variables["no_proxy"] == "own.test,127.0.0.1"


@pytest.mark.parametrize("command", ["gemini", "npx -y @google/gemini-cli@1", "node x/gemini.js"])
def test_gemini_cli_gets_no_base_url_that_it_would_refuse(plan, command):
    variables, _ = plan(*command.split(), env={"GEMINI_API_KEY": "made-up"})
    assert GEMINI not in variables


def test_gemini_cli_is_tapped_if_its_settings_say_how_to_sign_in(plan):
    settings = json.dumps({"security": {"auth": {"selectedType": "oauth-personal"}}})

    variables, _ = plan(
        "gemini", files={"../.gemini/settings.json": settings}, env={"GEMINI_API_KEY": "made-up"}
    )

    assert GEMINI in variables
    assert "GEMINI_CLI_AUTH_OVERRIDE" not in variables


def test_a_command_that_may_start_gemini_cli_is_tapped_and_told_how_to_sign_in(plan):
    variables, _ = plan("make", "review", env={"GEMINI_API_KEY": "made-up"})
    assert GEMINI in variables
    assert variables["GEMINI_CLI_AUTH_OVERRIDE"] == "gemini-api-key"


def test_claude_code_is_told_that_it_talks_to_its_vendor_only_if_it_does(plan):
    assert FIRST_PARTY in plan("claude")[0]
    assert FIRST_PARTY not in plan("claude", env={"ANTHROPIC_BASE_URL": "https://a.test"})[0]


@pytest.mark.parametrize("name", ["../.claude/settings.json", ".claude/settings.local.json"])
def test_settings_of_claude_code_that_outrank_the_tap_are_named(plan, name):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://a.test"}})

    variables, notices = plan("claude", "-p", "hello", files={name: settings})

    assert f"{Path(name).name} sets ANTHROPIC_BASE_URL, which outranks" in notices[0]
    assert FIRST_PARTY not in variables
