"""Copies the model calls of the Python program that it runs in."""
