"""The providers: one plugin for each agent program whose logs treetop reads."""
