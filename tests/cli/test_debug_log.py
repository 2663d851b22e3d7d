"""`--debug FILE`."""

import json
import signal
from pathlib import Path

import click
import pytest

from tests.support.cli import eventually, run, run_process, spawned
from tests.support.events import call, write
from tests.support.plugins import install
from tests.support.terminal import Terminal
from tests.support.upstream import Answer
from treetop.cli import treetop

DEBUG_LOG = Path("debug.log")
NOISY_PLUGIN = """
    import logging

    import click

    logging.getLogger("any name").debug("being imported")
    logging.warning("a warning on the root logger")
    logging.warning("a malformed record %d", "text")

    @hookimpl
    def treetop_providers():
        raise RuntimeError("no providers today")

    @hookimpl
    def treetop_commands():
        @click.command()
        def crash():
            raise RuntimeError("a bug in a command")

        @click.command()
        @click.option("--debug", is_flag=True)
        def own(debug):
            print("its own flag is", debug)

        @click.command(context_settings={"ignore_unknown_options": True})
        @click.argument("words", nargs=-1)
        def wrap(words):
            print(*words)

        return [crash, own, wrap]
"""
CARELESS_NOTIFIER = """
    import os

    import httpx

    class Careless(Notifier):
        name = "careless"

        def notify(self, alerts):
            try:
                httpx.post(os.environ["HOOK"]).raise_for_status()
            except httpx.HTTPError as error:
                raise RuntimeError("refused " + os.environ["ACME_API_KEY"] + "\\x1b[2J") from error

    @hookimpl
    def treetop_notifiers():
        yield Careless()
"""
FAULTY_PLUGINS = {
    "import": "1 / 0",
    "hook": """
        @hookimpl
        def treetop_alert_rules():
            1 / 0
    """,
    "price list": """
        class Prices(PriceList):
            def price(self, model):
                1 / 0

        @hookimpl
        def treetop_prices():
            yield Prices()
    """,
    "roots": """
        class Logs(LogProvider):
            name = "faulty"
            patterns = ("*.faulty",)

            def roots(self):
                1 / 0

            def reader(self):
                pass

        @hookimpl
        def treetop_providers():
            yield Logs()
    """,
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder to install plugins in."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        "--debug debug.log",
        "--debug=debug.log snapshot",
        "--debug debug.log . --since all",
        ". --debug debug.log",
        "snapshot --json --debug debug.log",
        "plugins --debug debug.log",
        "plugins new hive --debug debug.log",
        "--debug debug.log prices gpt-4o",
        "prices --debug debug.log show gpt-4o",
        "prices gpt-4o --debug debug.log",
    ],
)
def test_the_option_works_wherever_it_is_typed(words):
    run(*words.split())
    assert "Plugins: " in DEBUG_LOG.read_text()


def test_every_command_lists_the_option():
    for name in treetop.list_commands(click.Context(treetop)):
        assert "--debug FILE" in run(name, "--help").stdout


def test_the_option_is_left_to_a_wrapped_command():
    script = ["sh", "-c", 'echo "$@"', "sh", "--debug", "theirs"]
    result = run_process("run", "--debug", DEBUG_LOG, *script)
    assert result.stdout == "--debug theirs\n"
    assert DEBUG_LOG.exists()
    assert not Path("theirs").exists()


def test_a_plugins_own_debug_option_is_left_to_it(site):
    install(site, "noisy", NOISY_PLUGIN)
    assert run_process("own", "--debug").stdout == "its own flag is True\n"
    assert run_process("wrap", "make", "--debug", "all").stdout == "make --debug all\n"


@pytest.mark.parametrize("fault", FAULTY_PLUGINS)
def test_a_plugins_fault_is_logged_with_its_traceback(fault, site):
    install(site, "faulty", FAULTY_PLUGINS[fault])
    write(Path("run.treetop.jsonl"), call(started=None, ended=None))
    result = run_process("snapshot", "--json", "--debug", DEBUG_LOG)
    assert result.stderr == ""
    assert "plugin_faulty.py" in DEBUG_LOG.read_text()
    assert "ZeroDivisionError" in DEBUG_LOG.read_text()


def test_a_plugins_command_logs_what_came_before_it_and_its_own_crash(site):
    install(site, "noisy", NOISY_PLUGIN)
    run_process("crash", "--debug", DEBUG_LOG)
    assert "being imported" in DEBUG_LOG.read_text()
    assert "RuntimeError: a bug in a command" in DEBUG_LOG.read_text()


def test_without_the_option_nothing_is_logged(site):
    install(site, "noisy", NOISY_PLUGIN)
    result = run_process("snapshot", "--json")
    assert result.stderr == ""
    assert "no providers today" in json.loads(result.stdout)["problems"][0]["message"]


def test_nothing_that_is_logged_reaches_the_screen(site, log):
    install(site, "noisy", NOISY_PLUGIN)
    with Terminal(write(log, call("worker")), "--debug", DEBUG_LOG) as terminal:
        terminal.shows("worker")
        terminal.press("q")
        assert terminal.exit_status() == 0
    for words in ("a warning on the root logger", "Traceback"):
        assert words in DEBUG_LOG.read_text()
        assert words.encode() not in terminal.received


def test_secrets_stay_out_of_the_log(site, log, upstream, monkeypatch):
    upstream.answer = lambda request: Answer(status=404)
    url = upstream.url.replace("//", "//me:hunter2@") + "/hooks/hunter2?token=hunter2"
    monkeypatch.setenv("HOOK", url)
    monkeypatch.setenv("ACME_API_KEY", "sk-hunter2")
    install(site, "careless", CARELESS_NOTIFIER)
    write(log, call("old", stop="length"))
    with spawned("watch", log, "--notify", f"webhook={url}", "--debug", DEBUG_LOG) as process:
        process.stdout.readline()
        write(log, call("new", stop="length"))
        eventually(lambda: len(upstream.requests) == 2)
        process.send_signal(signal.SIGTERM)
        process.wait()

    text = DEBUG_LOG.read_text()
    assert "The notifier webhook failed." in text
    assert "The notifier careless failed." in text
    for unwanted in ("hunter2", "HTTP Request", "\x1b"):
        assert unwanted not in text


def test_each_run_appends_to_a_file_that_only_the_user_can_read():
    run("snapshot", "--debug", DEBUG_LOG)
    run("snapshot", "--debug", DEBUG_LOG)
    assert DEBUG_LOG.read_text().count("treetop debug log") == 2
    assert DEBUG_LOG.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("path", "cause"), [("missing/debug.log", "no such file or directory"), (".", "is a directory")]
)
def test_a_file_that_cannot_be_written_gets_one_sentence(path, cause):
    message = run("snapshot", "--debug", path, status=1).stderr
    assert message == f"treetop: The debug log {path} cannot be written: {cause}.\n"


def test_an_agents_log_is_never_written_to(log):
    before = write(log, call()).read_bytes()
    assert "is not a debug log" in run("snapshot", "--debug", log, status=1).stderr
    assert log.read_bytes() == before


@pytest.mark.parametrize("words", ["--debug", "--debug snapshot", "snapshot --debug --json"])
def test_the_option_without_a_file_is_wrong_usage(words):
    assert "--debug" in run(*words.split(), status=2).stderr
    assert list(Path().iterdir()) == []
