"""The `loop` alert: an agent repeats the same tool calls, or is cut off again and again."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, CallView, Figures
from treetop.api.analysis import Repeats, ToolRun, may_end_turn
from treetop_plugins.alerts.phrases import marked_cost
from treetop_plugins.alerts.summaries import Matches, Sum, Summaries


class _Responses(Sum):
    """A summary that adds calls up, and counts those that may have ended a turn."""

    def __init__(self) -> None:
        super().__init__()
        self.possible_answers = 0

    def add(self, call: CallView) -> None:
        super().add(call)
        if may_end_turn(call):
            self.possible_answers += 1


class Loops:
    """Finds repeated truncations, and the longest run of repeated tool calls."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._truncations: Summaries[Matches[CallView]] = Summaries()
        self._repeats: Summaries[Repeats] = Summaries()
        self._responses: Summaries[_Responses] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if (agent.own.truncated or 0) >= self._settings.loop_truncations:
            yield self._truncation_alert(agent)
        if len(agent.tools) < self._settings.loop_repeats:
            return
        longest = self._repeats.of(agent.id, agent.tools, Repeats()).longest
        for size in sorted(longest):
            run = longest[size]
            if run.rounds < self._settings.loop_repeats:
                continue
            responses = self._responses_during(agent, run)
            if not run.was_asked_for(responses.figures.calls or 0, responses.possible_answers):
                yield self._repeat_alert(agent, run, responses.figures)
                return

    def _responses_during(self, agent: AgentView, run: ToolRun) -> _Responses:
        """Sum up the calls after the one that began the run."""
        return self._responses.of(agent.id, run.repeating_calls(agent), _Responses())

    def _truncation_alert(self, agent: AgentView) -> Alert:
        empty: Matches[CallView] = Matches(lambda call: call.truncated)
        calls = self._truncations.of(agent.id, agent.calls, empty).items
        message = f"{agent.label} has been cut off {len(calls)} times"
        if cost := marked_cost(Figures.of_calls(calls)):
            message += f"; those calls cost {cost}"
        return Alert(
            kind="loop",
            agent=agent.id,
            cause="truncation",
            at=calls[0].time,
            severity="critical",
            message=f"{message}. Stop it, and split its task or lower its thinking level.",
        )

    def _repeat_alert(self, agent: AgentView, run: ToolRun, repeats: Figures) -> Alert:
        began = run.cycle[0].started
        message = (
            f"{agent.label} called {run.names} {run.rounds} times in a row with the same arguments"
        )
        if cost := marked_cost(repeats):
            message += f"; the repeats cost {cost}"
        message += ". Stop it, or tell it to try another way."
        return Alert(
            kind="loop",
            agent=agent.id,
            cause="tools",
            at=began,
            message=message,
            detail=_repeated_commands(run),
        )


def _repeated_commands(run: ToolRun) -> str | None:
    """Return the commands or files of the cycle, in its order."""
    # A tool of the first round may lack its summary, since nothing said that it would be repeated.
    summaries = {(tool.name, tool.digest): tool.summary for tool in run.latest_cycle}
    in_order = [summaries[tool.name, tool.digest] for tool in run.cycle]
    return ", ".join(filter(None, in_order)) or None
