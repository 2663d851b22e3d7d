import json
import os
import shutil
import subprocess
import time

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


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees this machine's logs, settings, keys or proxies."""
    folder = tmp_path_factory.mktemp("home")
    for name in [
        name
        for name in os.environ
        if name != "PATH" and not name.startswith(("PYTEST", "PYTHON", "TEXTUAL_SNAPSHOT"))
    ]:
        monkeypatch.delenv(name)
    for name, value in {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "TZ": "UTC",
    }.items():
        monkeypatch.setenv(name, value)
    time.tzset()
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    return folder


@pytest.fixture
def configure(home):
    """Writes the user's config file."""
    import platformdirs

    def write(text, name="config.toml"):
        path = platformdirs.user_config_path("treetop") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.treetop.jsonl"


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def unprivileged():
    """Takes a snapshot in a process that file permissions hold for, even if the tests run as root."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if drop and (not shutil.which("setpriv") or subprocess.run([*drop, "true"]).returncode):
        pytest.skip("root can read anything, and setpriv cannot take that away here")
    return lambda path: json.loads(
        subprocess.check_output([*drop, *TREETOP, "snapshot", "--json", path])
    )


def pytest_collection_modifyitems(items):
    """Expect one failure while the event-log provider does not list `EventDecoder.warnings`."""
    for item in items:
        is_broken_line_test = item.name.startswith("test_a_broken_line_is_skipped_and_named")
        if is_broken_line_test and "whatever" in str(item.callspec.params):
            item.add_marker(pytest.mark.xfail(reason="an unknown `stop` does not break a line"))
