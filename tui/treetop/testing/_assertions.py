"""Assertions that the checks share. Each failure says what to fix."""

from collections import Counter

from treetop.api import View

_FIGURES = (
    "calls",
    "tool_calls",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "reasoning",
    "truncated",
)
_LISTED_PROBLEMS = 5
_LISTED_DIFFERENCES = 10


def require(condition: object, message: str) -> None:
    """Raise AssertionError unless the condition holds. Unlike `assert`, this works under `-O`."""
    __tracebackhide__ = True
    if not condition:
        raise AssertionError(message)


def require_no_problems(view: View, what: str, advice: str) -> None:
    """Fail if anything was listed under problems while `what` was read."""
    __tracebackhide__ = True
    listed = "".join(f"\n  {problem}" for problem in view.problems[:_LISTED_PROBLEMS])
    require(not view.problems, f"{what} was not read cleanly:{listed}\n{advice}")


def require_clean_reading(view: View) -> None:
    """Fail if the sample gave problems or no agents."""
    __tracebackhide__ = True
    require_no_problems(
        view,
        "The sample",
        "Input must include the cache, and output the reasoning. "
        "Give nothing for records of other kinds.",
    )
    require(
        view.trees,
        "No agent was found. Check `patterns` and `recognise`, "
        "and that each call names its `agent`.",
    )


def require_same_figures(wanted: View, actual: View, how: str, advice: str) -> None:
    """Fail if another way of reading, which `how` names, gave other agents or figures."""
    __tracebackhide__ = True
    before = describe_agents(wanted)
    after = describe_agents(actual)
    differences = [f"was  {row}" for row in before - after]
    differences += [f"now  {row}" for row in after - before]
    listed = "\n  ".join(differences[:_LISTED_DIFFERENCES])
    require(not differences, f"{how} gives other figures:\n  {listed}\n{advice}")


def describe_agents(view: View) -> Counter[str]:
    """Return a line for each agent, with its label, its parent's label and its own figures."""
    labels: dict[str | None, str] = {agent.id: agent.label for agent in view.walk()}
    rows: Counter[str] = Counter()
    for agent in view.walk():
        figures = ", ".join(f"{name} {getattr(agent.own, name)}" for name in _FIGURES)
        rows[f"{agent.label} under {labels.get(agent.parent)}: {figures}"] += 1
    return rows
