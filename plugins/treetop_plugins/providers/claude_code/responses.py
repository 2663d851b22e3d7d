"""Puts an agent's responses together from its `assistant` lines.

Each line is one block of a response. It repeats the response's id and its usage, and the last line
is right. The results of tools can lie between the lines of one response.
"""

import re

from msgspec import structs

from treetop.api import AgentTracker, Call, Usage
from treetop.api.usage import AnthropicUsage, anthropic_failure, anthropic_stop, is_unique_id
from treetop_plugins.providers.claude_code import ids, records
from treetop_plugins.providers.claude_code.attempts import Attempts
from treetop_plugins.providers.claude_code.caps import default_cap
from treetop_plugins.providers.claude_code.records import Details, Line, Message
from treetop_plugins.providers.claude_code.session import Session

_CAP_IN_TEXT = re.compile(r"exceeded the ([1-9]\d{0,8}) output token maximum")


def is_cap_error(line: Details, text: str) -> bool:
    """Whether a synthetic error line says that a response was cut off at its output cap."""
    words = (records.decode_text(line.api_error), records.decode_text(line.error))
    return "max_output_tokens" in words or _CAP_IN_TEXT.search(text) is not None


class Responses:
    """Owns the response that is being read. Only the thread that reads the logs calls it.

    Attributes:
        call: The latest response.
        last_input_at: When the agent last had input, which is when its next call starts.
        has_new_input: Whether a prompt or a tool's result has come since the latest block.
        has_new_prompt: Whether a prompt has.
    """

    def __init__(self, tracker: AgentTracker, attempts: Attempts, session: Session) -> None:
        self.call: Call | None = None
        self.last_input_at: float | None = None
        self.has_new_input = False
        self.has_new_prompt = False
        self._tracker = tracker
        self._attempts = attempts
        self._owners = session.owners
        self._is_subagent = tracker.agent.parent is not None
        self._message_id: str | None = None
        self._request_key: str | None = None
        self._usage_and_stop: object = None
        self._logged_terms: object = None
        self._tier: str | None = None
        self._region: str | None = None
        self._without_requested_model: list[str] = []

    def read(self, message_id: str, message: Message, line: Line, at: float | None) -> Call | None:
        """Take in a block, and return its response. Return None if it is a copy of another's."""
        if line.request_session_id not in (None, line.session_id):
            return None  # A forked session has copied it from its source.
        call = self.call
        if call is None or message_id != self._message_id or self._begins_anew(call, message, line):
            call_id = self._id_for(message_id, message, at)
            if not self._claim(call_id):
                return None
            call = self._begin(call_id, message, line, at)
        elif self._owners[call.id] is self._tracker.agent:
            self._tracker.record(call)
            if at is not None and at > (call.ended or 0):
                call.ended = at
        else:
            return None

        self.has_new_input = False
        self.has_new_prompt = False
        if (message.usage, message.stop_reason) != self._usage_and_stop:
            self._read_usage(call, message)
        return call

    def _begins_anew(self, call: Call, message: Message, line: Line) -> bool:
        """Whether a line with the latest response's id is another response. Gateways repeat ids."""
        if not self.has_new_input:
            return False
        request_key = line.request_ref or line.request_id
        if request_key and self._request_key and request_key != self._request_key:
            return True
        if call.id == message.id:
            # The id looks unique, so only final counts that differ can speak against it.
            return call.stop is not None and _size_differs(call, message)
        return self.has_new_prompt or _size_differs(call, message)

    def _id_for(self, message_id: str, message: Message, at: float | None) -> str:
        if is_unique_id(message_id) and message_id != self._message_id:
            return message_id
        return ids.scoped(message_id, at, _prompt_size(message))

    def _claim(self, call_id: str) -> bool:
        """Take a response as this agent's. Return False if it is another's."""
        agent = self._tracker.agent
        owner = self._owners.setdefault(call_id, agent)
        if owner is agent:
            return True
        # A child that repeats its parent's response can be read first.
        if not self._is_subagent or owner.parent == agent.id:
            self._owners[call_id] = agent
            return True
        return False

    def _begin(self, call_id: str, message: Message, line: Line, at: float | None) -> Call:
        call = Call(
            id=call_id,
            model=message.model,
            requested_model=line.requested_model,
            effort=None if line.effort is None else str(line.effort),
            ended=at,
        )
        self._answer_request(call, line)
        if call.cap is None:
            call.default_cap = default_cap(line.version, message.model)
        if call.requested_model is None and self._is_subagent:
            self._without_requested_model.append(call.id)
        self._message_id = message.id
        self._request_key = line.request_ref or line.request_id
        self._usage_and_stop = None
        return call

    def _answer_request(self, call: Call, line: Line) -> None:
        request_id = line.request_ref or self._attempts.request_id
        request = self._tracker.requests.get(request_id)
        if request is None:
            call.started = self.last_input_at
        else:
            call.started = self._attempts.take_start(request, call.ended)
        self._tracker.responded(call, request_id)
        self.call = call

    def _read_usage(self, call: Call, message: Message) -> None:
        self._usage_and_stop = (message.usage, message.stop_reason)
        counts = records.decode_usage(message.usage)
        stop = anthropic_stop(message.stop_reason)
        # A line with no stop reason has a placeholder for its output, which a final line outranks.
        if counts is None or (stop is None and call.stop is not None):
            return

        call.usage = counts.usage()
        call.stop = stop
        call.basis = "lower_bound" if stop is None else None
        if stop == "end":
            call.failure = anthropic_failure(message.stop_reason)
        terms = (counts.speed, counts.tier, counts.inference_geo)
        if terms != self._logged_terms:  # They seldom change, and translating them takes time.
            self._logged_terms = terms
            self._tier = counts.service_tier
            self._region = counts.region
        call.service_tier = self._tier
        call.region = self._region
        iterations = counts.iterations
        # Nearly every response has one plain iteration, which only repeats its counts.
        if iterations and (len(iterations) > 1 or iterations[0].type != "message"):
            self._read_iterations(call, counts)

    def _read_iterations(self, call: Call, counts: AnthropicUsage) -> None:
        for side in counts.side_calls():
            side_call = Call(
                id=f"{call.id}/{side.position}",
                model=side.model or call.model,
                region=call.region,
                ended=call.ended,
                stop="end",
                usage=side.usage,
                context_tokens=0,
            )
            self._tracker.record(side_call)
        call.model = counts.fallback_model or call.model
        call.context_tokens = counts.context_tokens

    def read_cap_error(self, line: Line, text: str, at: float | None) -> None:
        """Mark the response that was cut off. The error line can be all that there is of it."""
        call = self.call
        if call is None or self.has_new_prompt or (self.has_new_input and call.stop != "length"):
            requests = self._tracker.in_flight()
            asked_model = requests[-1].requested_model if requests else None
            model = asked_model or (call.model if call else None)
            call = Call(id=f"{self._tracker.agent.id}@{at}/cut", model=model, ended=at)
            self._answer_request(call, line)
            self._message_id = None
        if call.stop == "length":
            return

        call.stop = "length"
        call.ended = at or call.ended
        call.usage = call.usage or Usage()
        if cap := _CAP_IN_TEXT.search(text):
            # No line counts its output, but it must have filled the cap.
            call.cap = int(cap[1])
            call.usage = structs.replace(call.usage, output=call.cap, reasoning=None)
            call.basis = "estimated"
        self._tracker.record(call)

    def fill_in_requested_model(self, model: str) -> None:
        """Name the model that was asked for, in the responses whose lines do not."""
        for call_id in self._without_requested_model:
            if self._owners[call_id] is self._tracker.agent:
                self._tracker.record(Call(id=call_id, requested_model=model))
        self._without_requested_model.clear()


def _size_differs(call: Call, message: Message) -> bool:
    known_size = call.usage.input if call.usage else None
    return bool(known_size) and known_size != _prompt_size(message)


def _prompt_size(message: Message) -> int | None:
    counts = records.decode_usage(message.usage)
    return counts.usage().input if counts else None
