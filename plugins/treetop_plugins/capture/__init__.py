"""Three plugins that listen and write event logs: `tap`, `otlp`, and `run`, which starts both."""
