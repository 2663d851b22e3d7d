"""Columns for values that only some programs log: reward, iterations and reasoning effort."""

from treetop.api import AgentView, Column, Figures, hookimpl


def _latest_effort(agent: AgentView, figures: Figures) -> str | None:
    return agent.calls[-1].event.effort if agent.calls else None


@hookimpl
def treetop_columns() -> list[Column]:
    """Register the three columns. Each is shown only if some agent has a value for it."""
    return [
        Column(
            key="reward",
            title="REWARD",
            width=6,
            description="a rollout's reward",
            value=lambda agent, _: agent.event.reward,
            format="{:.2f}".format,
        ),
        Column(
            key="iterations",
            title="ITER",
            width=4,
            description="how often a step has run",
            value=lambda agent, _: agent.event.iterations,
        ),
        Column(
            key="effort",
            title="EFFORT",
            width=6,
            description="the reasoning effort of its latest call",
            value=_latest_effort,
        ),
    ]
