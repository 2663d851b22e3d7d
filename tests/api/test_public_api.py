"""What is public here keeps working in every later release: names may be added, and never removed."""

import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

import treetop.api
import treetop.testing
from tests.support.cli import ROOT, run, snapshot
from tests.support.events import call, write
from tests.support.truth import recording
from treetop.api._hooks import Hooks
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

API = """API_VERSION Activity Agent AgentView Alert AlertRule AlertSettings Basis Burn Call CallView Cap Column Context
Cost Count Event EventDecoder EventLog Figures Flight Limits LogProvider Notifier Poller Price PriceList Problem
Progress Provider Rates Reader Standing State Stop StoreProvider Tariff Terms Tool Usage UserError View canonical_model
decoder digest epoch format_percent format_seconds format_tokens format_usd head hookimpl printable signature_class"""
WRITER = """
import sys
from treetop.api import Call, EventLog
for n in range(200):
    name = f"{sys.argv[2]}/{n}"
    EventLog(sys.argv[1]).write(Call(id=name, agent="w", model="m" * 150), Call(id=name, stop="end"))
"""


@pytest.mark.parametrize(
    ("module", "names"), [(treetop.api, API), (treetop.testing, "check_provider make_context read")]
)
def test_the_public_names(module, names):
    assert set(names.split()) <= set(module.__all__)
    assert all(hasattr(module, name) for name in module.__all__)


def test_it_is_typed_and_light():
    assert Path(treetop.__file__).with_name("py.typed").exists()
    check = (
        "import sys, treetop.api; sys.exit(bool({'textual', 'click', 'httpx'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_something_bundled_uses_every_hook():
    used = {hook for plugin in Runtime(Config()).plugins.all.values() for hook in plugin.hooks}
    assert used == {name for name in vars(Hooks) if name.startswith("treetop_")}


def test_threads_and_processes_share_one_log(log):
    processes = [subprocess.Popen([sys.executable, "-c", WRITER, log, str(n)]) for n in range(3)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: write(log, call(id=str(n))), range(400)))
    assert [process.wait() for process in processes] == [0] * 3
    seen = snapshot(log)
    assert (seen["problems"], seen["totals"]["calls"], stat.S_IMODE(log.stat().st_mode)) == (
        [],
        1000,
        0o600,
    )


def test_the_published_schema_is_the_generated_one_and_fits_real_logs():
    schema = json.loads(run("events", "--schema").stdout)
    assert schema == json.loads((ROOT / "docs/event-log.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    for line in run("events", recording("codex/fanout")).stdout.splitlines():
        validator.validate(json.loads(line))
    assert validator.is_valid(
        {"type": "call", "id": "c", "started": "2026-12-02T09:00:00Z", "more": 1}
    )
    assert not validator.is_valid({"type": "call", "id": "c", "usage": {"input": -1}})
