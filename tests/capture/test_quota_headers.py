"""A response's headers tell how much of a plan is used, however the call is captured."""

import inspect
import json
import os
import re
import subprocess
import sys

import pytest

import treetop_capture
from tests.support.events import T0
from tests.support.exchanges import exchange
from tests.support.node import needs_node, node_command
from tests.support.shims import listening
from tests.support.upstream import Answer
from tests.support.wire import Wire
from treetop.api import Quota
from treetop_plugins.capture import node_shim
from treetop_plugins.capture.recording import agent_headers
from treetop_plugins.capture.recording.observer import OBSERVED_HEADERS
from treetop_plugins.capture.recording.quota_headers import quotas_in

MADE = exchange("anthropic")
RESET = T0 + 3000
HEADERS = {
    "anthropic-ratelimit-unified-5h-utilization": "0.93",
    "anthropic-ratelimit-unified-5h-reset": str(RESET),
    "x-codex-secondary-used-percent": "61.0",
    "x-codex-secondary-window-minutes": "10080",
    "x-codex-secondary-reset-at": str(RESET),
}
EXPECTED = [("claude-code", "5h", 0.93, RESET), ("codex", "7d", 0.61, RESET)]


def quotas_of(wire):
    quotas = [quota for _, quota in wire.after(0).quotas]
    return [(quota.provider, quota.name, quota.used, quota.resets_at) for quota in quotas]


@pytest.mark.parametrize("status", [200, 429])
def test_any_response_reports_quotas(status):
    wire = Wire().call(MADE, status=status, response_headers=HEADERS)
    assert quotas_of(wire) == EXPECTED


@pytest.mark.parametrize("use", ["", "nan", "inf", "-1", "high"])
def test_a_use_that_is_no_number_is_unknown(use):
    assert quotas_in({"anthropic-ratelimit-unified-5h-utilization": use}, T0) == ()


def test_an_overdrawn_quota_is_full_and_an_odd_reset_is_unknown():
    headers = {"x-codex-primary-used-percent": "104", "x-codex-primary-reset-at": "1e30"}
    assert quotas_in(headers, T0) == (Quota(provider="codex", name="primary", used=1, at=T0),)


def test_a_limit_that_the_plan_lacks_is_no_quota():
    headers = {"x-codex-secondary-used-percent": "0", "x-codex-secondary-window-minutes": "0"}
    assert quotas_in(headers, T0) == ()


def test_a_limit_is_named_after_its_window():
    assert list(map(Quota.name_for, [300, 299, 10_079, 90, 1])) == ["5h", "5h", "7d", "90m", "1m"]


def test_the_python_shim_copies_the_headers(upstream):
    upstream.queue.append(Answer(MADE.chunks, headers=HEADERS))
    program = "import httpx, sys; httpx.post(sys.argv[1], content=sys.argv[2])"
    command = [sys.executable, "-c", program, upstream.url + MADE.path, json.dumps(MADE.request)]
    with listening() as treetop:
        env = os.environ | treetop_capture.environment({}) | treetop.server.environment()
        subprocess.run(command, env=env, check=True)
    assert quotas_of(treetop.wire) == EXPECTED


@needs_node
def test_the_node_shim_copies_the_headers(upstream):
    upstream.queue.append(Answer(MADE.chunks, headers=HEADERS))
    with listening() as treetop:
        env = os.environ | node_shim.environment({}) | treetop.server.environment()
        subprocess.run(node_command("string", upstream.url, MADE), env=env, check=True)
    assert quotas_of(treetop.wire) == EXPECTED


def test_the_shims_are_told_of_every_header_that_names_an_agent():
    read = re.findall(r'"(x-[a-z-]+|thread-id)"', inspect.getsource(agent_headers))
    assert set(read) <= set(OBSERVED_HEADERS)
