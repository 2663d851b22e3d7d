"""Plugins that see a program's model calls as they happen, and write them to event logs.

There are four commands. `command` is `treetop capture`, which gets copies of calls from the shims
through `shim_server`. `tap` is a proxy, `otlp` receives OpenTelemetry spans, and `run` starts both
of those around a program. `recording` turns the traffic of the shims and the tap into events,
`brake` refuses and cancels calls, and `wrapper` runs the program for `capture` and `run`. The
modules beside these packages are what they share.
"""
