"""Writes an explanation as one web page that needs no other file and runs no script."""
