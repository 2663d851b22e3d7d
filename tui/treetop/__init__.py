"""top for agent trees. Only `treetop.api` and `treetop.testing` are public."""
