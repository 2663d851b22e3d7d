"""Takes examples out of the manual."""

import re


def code_block(page, containing):
    blocks = re.findall(r"^```\w+\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return next(block for block in blocks if containing in block)
