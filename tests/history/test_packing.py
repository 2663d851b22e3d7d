"""Packed events take only the memory that their size says."""

import tracemalloc

from tests.support.events import call
from treetop.history.records import StoredBatch, pack, unpack


def test_packed_events_keep_no_spare_room():
    batches = [StoredBatch(written_at=1.0, events=[call(id="same")] * 2000)]
    pack(batches)  # The first use imports the compressor.
    tracemalloc.start()
    try:
        packed = pack(batches)
        held_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held_bytes < len(packed) + 20_000
    assert unpack(packed) == batches
