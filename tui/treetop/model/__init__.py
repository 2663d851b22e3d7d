"""Events in, views out. No I/O, and the clock is passed in."""
