"""Makes `python -m treetop` the same as the `treetop` command."""

from treetop.cli import main

main()
