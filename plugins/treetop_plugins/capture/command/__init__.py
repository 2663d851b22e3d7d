"""`treetop capture`: runs a command, and copies its model calls without changing them."""
