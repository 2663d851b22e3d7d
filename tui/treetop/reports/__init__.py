"""Turns a view into styled text, JSON, CSV and metrics, for the commands and the screen alike."""
