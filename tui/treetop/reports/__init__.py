"""Answers about a view, as text and JSON, for the commands and the screen alike."""
