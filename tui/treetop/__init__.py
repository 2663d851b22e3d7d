"""top for agent trees. Only `treetop.api` and `treetop.testing` are public."""

import logging

# Without a handler, Python would print our warnings on standard error, across the screen.
logging.getLogger(__name__).addHandler(logging.NullHandler())
