"""Finds logs, follows them and loads plugins."""
