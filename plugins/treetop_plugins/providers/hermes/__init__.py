"""The sessions of Hermes Agent."""
