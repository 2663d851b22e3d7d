"""`treetop completion`."""

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    For bash, put `eval "$(treetop completion bash)"` in ~/.bashrc.
    """
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    completion = completion_class(ctx.find_root().command, {}, "treetop", "_TREETOP_COMPLETE")
    click.echo(completion.source())
