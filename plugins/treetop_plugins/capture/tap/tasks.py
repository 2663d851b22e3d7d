"""Runs the sides of a relay together."""

import asyncio
import logging
from collections.abc import Coroutine

from treetop_plugins.capture.faults import log_fault

logger = logging.getLogger(__name__)


async def run_until_first_ends(*jobs: Coroutine[object, None, object]) -> None:
    """Run the jobs until one of them ends, and cancel the others. A job's error is only logged."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Exception):
                log_fault(logger, "A relay ended with an error.", result, logging.WARNING)
