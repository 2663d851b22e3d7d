"""Explains what a run or a period spent its money on."""
