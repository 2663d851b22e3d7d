"""The plugins that hold the bundled alert rules."""
