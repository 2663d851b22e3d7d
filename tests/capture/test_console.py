from treetop.api import Alert
from treetop_plugins.capture.wrapper.console import Console


def test_an_alert_that_moves_to_another_agent_is_printed_once(capfd):
    console = Console()
    for agent in ("guessed from the wire", "named by a span"):
        console.alert(Alert(kind="truncated", agent=agent, message="reviewer was cut off"))
    assert capfd.readouterr().err == "treetop: warning truncated: reviewer was cut off\n"
