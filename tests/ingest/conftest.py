import math
import sys

import pytest


@pytest.fixture
def kernel(monkeypatch):
    """The kernel reports changes, and no safety net hides one that is missed."""
    if sys.platform != "linux":
        pytest.skip("needs inotify")
    monkeypatch.setattr("treetop.ingest.watcher.SAFETY_NET_S", math.inf)


@pytest.fixture
def polling(monkeypatch):
    monkeypatch.setattr("treetop.ingest.watcher.Watcher.use_kernel", lambda self: None)


@pytest.fixture(params=["kernel", "polling"])
def either_watcher(request):
    request.getfixturevalue(request.param)
