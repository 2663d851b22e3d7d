"""Makes ids unique where a gateway numbers or repeats them."""


def scoped(vendor_id: str, at: float | None, detail: object) -> str:
    """Return a unique id. A fork copies lines with their times, so its copy gets the same one."""
    return f"{at}/{detail}::{vendor_id}"
