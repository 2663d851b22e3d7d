"""treetop finds the same entry points as the standard library does."""

import importlib.metadata
import os.path

import pytest

from treetop.ingest.entry_points import entry_points


def described(points):
    return sorted((each.name, each.module, each.dist.name, each.dist.version) for each in points)


def install(folder, metadata_path, version, points):
    metadata = folder / metadata_path
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Metadata-Version: 2.1\nName: My.Plugin\nVersion: {version}\n\nName: no\n")
    metadata.with_name("entry_points.txt").write_text(points)


@pytest.mark.parametrize("group", ["treetop", "treetop.status_lines", "console_scripts"])
def test_the_installed_entry_points_are_those_of_importlib(group):
    found = described(entry_points(group))
    assert found
    assert found == described(importlib.metadata.entry_points(group=group))


@pytest.mark.parametrize(
    "path", ["my_plugin-2.0.dist-info/METADATA", "My.Plugin.egg-info/PKG-INFO"]
)
def test_the_first_copy_on_the_path_is_used(tmp_path, monkeypatch, path):
    install(tmp_path / "old", "my_plugin-1.0.dist-info/METADATA", "1.0", "[mine]\nold = os\n")
    points = "[other]\nno = os\n\n[mine]\n# not = this\n  a=os.path : join.__name__ [extra]\n"
    install(tmp_path / "new", path, "2.0", points + "b = os.path\n")
    for folder in ("old", "new", "missing"):
        monkeypatch.syspath_prepend(tmp_path / folder)

    found = entry_points("mine")
    assert described(found) == described(importlib.metadata.entry_points(group="mine"))
    assert [point.load() for point in found] == ["join", os.path]
