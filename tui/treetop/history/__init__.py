"""The history: an index of the trees that have been read, which outlives their logs."""
