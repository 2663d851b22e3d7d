"""The bundled plugins. Each imports only `treetop.api`."""

import logging

# Without a handler, Python would print our warnings on standard error, across the screen.
logging.getLogger(__name__).addHandler(logging.NullHandler())
