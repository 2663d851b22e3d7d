"""The sessions of Kilo."""
