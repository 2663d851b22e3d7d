"""The sessions of Cline."""
