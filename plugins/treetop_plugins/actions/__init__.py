"""Actions on the selected agent."""
