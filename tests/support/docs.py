"""Takes examples out of the manual, so that tests can run them."""

import re
from pathlib import Path

_CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def code_block(page, containing):
    """Return the first block of code on the page that contains the given text."""
    return next(code for _, code in _CODE_BLOCK.findall(page.read_text()) if containing in code)


def python_blocks(page):
    """Return every block of Python on the page."""
    blocks = _CODE_BLOCK.findall(page.read_text())
    return [code for language, code in blocks if language == "python"]


def replace_with_blocks(page, text_by_file):
    """Replace each existing file with the page's block of code that contains its text."""
    for name, text in text_by_file.items():
        assert Path(name).exists()
        Path(name).write_text(code_block(page, text))
