"""The format of pi's sessions, which OpenClaw uses too. This package is no plugin."""
