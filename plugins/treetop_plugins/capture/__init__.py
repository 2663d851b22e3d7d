"""Plugins that see a program's model calls as they happen, and write them to event logs.

`tap` is a proxy, and `recording` turns the traffic that passes through it into events. `otlp`
receives OpenTelemetry spans. `run` starts both servers around a command. The modules beside these
packages are what the servers share.
"""
