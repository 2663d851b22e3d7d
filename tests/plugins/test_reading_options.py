"""A plugin's command can take the reading options of treetop's own commands."""

from tests.support.events import call, write
from tests.support.plugins import install, printed

COUNTER = """
    import click
    from msgspec import Struct

    class Settings(Struct):
        unit: str = "calls"

    @hookimpl
    def treetop_commands():
        @click.command()
        @click.argument("heading")
        @with_reading
        def count(reading, heading):
            unit = reading.context.settings(Settings).unit
            print(heading, reading.read().totals().calls, unit, "since", reading.since)

        yield count
"""


def test_a_command_reads_the_paths_with_the_settings_that_the_user_gave(tmp_path, log, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    install(tmp_path, "counter", COUNTER)
    write(log, call("worker"))
    config = tmp_path / "other.toml"
    config.write_text('[plugins.counter]\nunit = "requests"\n')
    assert printed("count", "Seen:", log, "--config", config) == "Seen: 1 requests since all\n"
