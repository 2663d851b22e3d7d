"""Wires plugins, sources and the model into a monitor."""
