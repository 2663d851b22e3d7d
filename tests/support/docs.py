"""Takes examples out of the manual, so that tests can run them."""

import re

_CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def code_block(page, containing):
    """Return the first block of code on the page that contains the given text."""
    return next(code for _, code in _CODE_BLOCK.findall(page.read_text()) if containing in code)


def python_blocks(page):
    """Return every block of Python on the page."""
    blocks = _CODE_BLOCK.findall(page.read_text())
    return [code for language, code in blocks if language == "python"]
