import pytest

pytest.register_assert_rewrite("tests.support.cli", "tests.support.events", "tests.support.truth")
