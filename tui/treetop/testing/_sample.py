"""Makes a scratch copy of a test's sample logs, so that the checks can change it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def scratch_copy(sample: Path) -> Iterator[Path]:
    """Yield a temporary folder with a copy of the sample, which is a file or a folder."""
    original = sample if sample.is_dir() else sample.parent
    with TemporaryDirectory() as scratch:
        # The copy has the name of the original, because a provider may look at folder names.
        folder = Path(scratch, original.name)
        _copy(sample, folder)
        yield folder


def files_in(path: Path) -> list[Path]:
    """Return the files at any depth under a folder, or the path itself if it is a file."""
    if path.is_file():
        return [path]
    return sorted(each for each in path.rglob("*") if each.is_file())


def _copy(sample: Path, folder: Path) -> None:
    """Copy without permissions, since the sample may be read-only."""
    if sample.is_dir():
        shutil.copytree(sample, folder, copy_function=shutil.copyfile)
    else:
        folder.mkdir(exist_ok=True)
        shutil.copyfile(sample, folder / sample.name)
    for each in (folder, *filter(Path.is_dir, folder.rglob("*"))):
        each.chmod(0o700)
