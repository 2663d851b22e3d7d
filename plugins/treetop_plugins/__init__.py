"""The bundled plugins. Each imports only `treetop.api`."""
