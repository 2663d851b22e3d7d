"""Turns copies of HTTP requests and responses into events. It knows nothing of who copies them.

A source of traffic, such as the tap's proxy, calls `open_recording`, and then `observe` for each
request. The bytes of a response then take this path:

1. `observer` keeps any fault away from the source.
2. `compression` decodes the bytes, and `framing` cuts them into JSON documents.
3. `protocols` parses the documents.
4. `output_counter` gives the usage so far, with the help of `estimate` and `reasoning`.
5. `exchange` makes the call's events, `callers` finds the agent that made it, and `caller` makes
   that agent's events.
6. `recorder` publishes the events.

`opening` sets a recorder up. `unread` names the endpoints for which there is no parser. `lineage`
knows which agents are stopped, and `refusal` makes the response that a refused call gets.
`sightings` joins the copies of a call that several recorders see. `quota_headers` reads how much of
a plan is used.
"""

from treetop_plugins.capture.recording.opening import Recording, open_recording

__all__ = ["Recording", "open_recording"]
