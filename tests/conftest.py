"""Fixtures that keep every test apart from the machine that it runs on."""

import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import TREETOP
from tests.support.upstream import Upstream

# Seeded, so that a run is repeatable, and without deadlines, since no test may depend on speed.
settings.register_profile(
    "treetop",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", "50")),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("treetop")

KEPT_VARIABLE_PREFIXES = ("PYTEST", "PYTHON", "TEXTUAL_SNAPSHOT")

# Without cached bytecode, each of hundreds of subprocesses would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# At its usual pace, the garbage collector takes a seventh of the workers' time.
_GC_THRESHOLDS = (50_000, 10, 10)
gc.set_threshold(*_GC_THRESHOLDS)


def pytest_collection_finish():
    """Spare the garbage collector the modules and tests, which stay to the end."""
    gc.freeze()


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """Return a function that makes a folder. Pytest's own lists all earlier ones each time."""
    parent = tmp_path_factory.mktemp("folders")
    return lambda prefix: Path(tempfile.mkdtemp(prefix=prefix, dir=parent))


@pytest.fixture(autouse=True)
def home(new_folder, monkeypatch):
    """Give each test an empty home, so that it sees no real logs, settings, keys or proxies."""
    folder = new_folder("home")
    for name in list(os.environ):
        if name != "PATH" and not name.startswith(KEPT_VARIABLE_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("TZ", "UTC")
    # Some tests run pytest on a plugin's tests, which need none of the plugins that ours do.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    time.tzset()
    monkeypatch.chdir(new_folder("cwd"))
    return folder


@pytest.fixture
def configure(home):
    """Return a function that writes the user's config file, or another file in its folder."""

    def write(text, name="config.toml"):
        path = platformdirs.user_config_path("treetop") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def log(tmp_path):
    """Return a path for an event log, which does not exist yet."""
    return tmp_path / "run.treetop.jsonl"


@pytest.fixture
def upstream():
    """Run a mock HTTP server that gives the answers in its `queue`."""
    with Upstream() as server:
        yield server


@pytest.fixture
def unprivileged():
    """Return a function that takes a snapshot under file permissions, even if we are root."""
    prefix = []
    if os.geteuid() == 0:
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode != 0:
            pytest.skip("root can read anything, and setpriv cannot take that away here")

    def snapshot(path):
        return json.loads(subprocess.check_output([*prefix, *TREETOP, "snapshot", "--json", path]))

    return snapshot


@pytest.fixture(autouse=True)
def usual_gc_thresholds():
    """A screen that a test abandons just after a key leaves the collector delayed."""
    gc.set_threshold(*_GC_THRESHOLDS)
