"""Tells the ids that a vendor draws at random from those that a gateway numbers or repeats."""


def is_unique_id(vendor_id: str) -> bool:
    """Whether no other response or tool call is likely to have this id.

    A false no does little harm, since the call still joins the tap's copy by its size and time.
    """
    # A random id ends in a long run of letters and digits. A counter has none, or pads with zeros.
    tail = vendor_id[-12:]
    return len(vendor_id) >= 16 and tail.isalnum() and not tail.isdigit() and "0000" not in tail
