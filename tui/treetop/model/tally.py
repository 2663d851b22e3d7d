"""Adds calls and tools up into figures."""

from treetop.api import Figures

tally = Figures.of_calls
