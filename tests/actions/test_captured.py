"""The keys stop a captured agent too."""

import httpx

from tests.support.cli import server
from tests.support.exchanges import exchange
from tests.support.terminal import Terminal
from tests.support.upstream import Answer, Upstream


def test_the_end_key_stops_a_tapped_agent_after_asking():
    made = exchange("chat")
    with (
        Upstream(lambda request: Answer([b"{}"])) as upstream,
        server("tap", "--upstream", upstream.url) as (_, tap),
    ):

        def status_of_a_call():
            headers = {"x-treetop-agent": "runaway"}
            return httpx.post(tap + made.path, json=made.request, headers=headers).status_code

        assert status_of_a_call() == 200
        with Terminal() as terminal:
            terminal.shows("runaway")
            terminal.press("GK")
            terminal.shows("Stop runaway?")
            assert status_of_a_call() == 200
            terminal.press("y")
            terminal.shows("Stopped runaway")
        assert status_of_a_call() == 402
