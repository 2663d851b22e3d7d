"""The rules that alerts and `treetop explain` share: cache misses, loops, siblings and errors."""

from treetop.api.analysis._failures import describe_failure
from treetop.api.analysis._prompts import CACHE_LIFE_S, COLD, WARM, Prompt, prompt_of
from treetop.api.analysis._repeats import Repeats, ToolRun, may_end_turn
from treetop.api.analysis._siblings import (
    by_role,
    by_role_and_model,
    model_asked_for,
    ran_beside,
    workers,
)

__all__ = [
    "CACHE_LIFE_S",
    "COLD",
    "WARM",
    "Prompt",
    "Repeats",
    "ToolRun",
    "by_role",
    "by_role_and_model",
    "describe_failure",
    "may_end_turn",
    "model_asked_for",
    "prompt_of",
    "ran_beside",
    "workers",
]
