"""Copies an agent's id or figures to the clipboard, through the terminal, so also over ssh."""

from collections.abc import Callable

from treetop.api import (
    Action,
    AgentView,
    Context,
    Measure,
    format_tokens,
    format_usd,
    hookimpl,
    printable,
)


def _summary(agent: AgentView) -> str:
    """Return one line about the agent and its descendants, to paste into a chat or a ticket."""
    total = agent.total

    def marked(measure: Measure, write: Callable[[float | None], str]) -> str:
        value = getattr(total, measure)
        return "unknown" if value is None else total.mark(measure) + write(value)

    parts = [
        agent.state,
        f"agents {agent.size}",
        f"calls {'unknown' if total.calls is None else total.calls}",
        f"input {marked('input', format_tokens)}",
        f"output {marked('output', format_tokens)}",
        f"cost {marked('cost_usd', format_usd)}",
        *sorted(total.models),
    ]
    return f"{agent.label} ({agent.id}): {', '.join(parts)}"


@hookimpl
def treetop_actions(context: Context) -> list[Action]:
    """Register the two actions."""

    def copy(text: str) -> str:
        import base64  # Every command loads this plugin.

        # A newline in a label would run a command when it is pasted into a shell.
        text = printable(text)
        encoded = base64.b64encode(text.encode()).decode()
        context.write_terminal(f"\x1b]52;c;{encoded}\a")
        # The terminal does not answer, and some ignore the sequence (OSC 52).
        return f"Sent to the terminal's clipboard: {text}"

    return [
        Action(
            name="copy_id",
            description="copy the agent's id",
            keys="y",
            run=lambda agent: copy(agent.id),
        ),
        Action(
            name="copy_summary",
            description="copy the agent's figures",
            keys="Y",
            run=lambda agent: copy(_summary(agent)),
        ),
    ]
