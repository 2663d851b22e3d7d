"""Tells the ids that a vendor draws at random from those that a gateway numbers or repeats."""


def is_unique(vendor_id: str) -> bool:
    """Whether no other response or tool call is likely to have this id.

    A wrong no costs little: such a call still joins the wire's by its size and time.
    """
    # A random id ends in a long run of letters and digits. A counter has none, or pads with zeros.
    tail = vendor_id[-12:]
    return len(vendor_id) >= 16 and tail.isalnum() and not tail.isdigit() and "0000" not in tail


def scoped(vendor_id: str, at: float | None, detail: object) -> str:
    """Return a unique id. A fork copies lines with their times, so its copy gets the same one."""
    return f"{at}/{detail}::{vendor_id}"
