"""Starts the `treetop` command. `python -m treetop` does the same."""

import gc


def main() -> None:
    """The entry point of the installed program."""
    # Importing makes many lasting objects and no garbage, so collecting would only waste time.
    gc.disable()
    from treetop import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
