"""Holds a recorder's spending against the user's budget."""

from collections.abc import Callable

from treetop.api import Call, Context, printable
from treetop_plugins.capture.faults import warn_user

_MAX_UNPRICED_MODELS = 20


class Brake:
    """Owns the budget, and what has been spent of it. Without a budget, it is never spent.

    The recorder calls it under its lock, apart from `set_spent_elsewhere` and `has_refused`,
    which any thread may use. `warn` is given a sentence about each model that has no price.
    """

    def __init__(
        self, context: Context, budget_usd: float | None, warn: Callable[[str], None] = warn_user
    ) -> None:
        self.budget_usd = budget_usd
        self.has_refused = False
        """Whether a call has been refused because the budget was spent."""
        self._context = context
        self._warn = warn
        self._ended_usd = 0.0
        self._in_flight_usd: dict[str, float] = {}
        self._elsewhere_usd = 0.0
        self._unpriced_models: set[str] = set()

    @property
    def spent_usd(self) -> float:
        """The cost of the calls that have ended, and what is known of those in flight."""
        return self._ended_usd + sum(self._in_flight_usd.values()) + self._elsewhere_usd

    @property
    def is_spent(self) -> bool:
        """Whether new calls are to be refused."""
        return self.budget_usd is not None and self.spent_usd >= self.budget_usd

    def set_spent_elsewhere(self, usd: float) -> None:
        """Set the total so far of the calls that only logs show, and the recorder has not seen."""
        self._elsewhere_usd = usd

    def count(self, call: Call) -> None:
        """Take in a call as it stands. One in flight may be given often, and its end once."""
        if self.budget_usd is None:
            return
        usd = self._cost_of(call)
        if call.in_flight:
            self._in_flight_usd[call.id] = usd
        else:
            self._in_flight_usd.pop(call.id, None)
            self._ended_usd += usd

    def _cost_of(self, call: Call) -> float:
        cost = self._context.price_call(call).cost
        if cost is not None:
            return cost.total
        has_tokens = call.usage is not None and bool(call.usage.input or call.usage.output)
        # A gateway can state the cost in its last chunk, so only an ended call is unpriced.
        if has_tokens and not call.in_flight:
            self._warn_of_unpriced(call.model or call.requested_model or "")
        return 0.0

    def _warn_of_unpriced(self, model: str) -> None:
        if model in self._unpriced_models or len(self._unpriced_models) >= _MAX_UNPRICED_MODELS:
            return
        self._unpriced_models.add(model)
        self._warn(unpriced_notice(model))


def unpriced_notice(model: str | None) -> str:
    """Return the sentence that says that a model's calls escape the budget."""
    name = printable(model or "a model")
    return f"{name} has no price, so --budget cannot count or brake its calls."
