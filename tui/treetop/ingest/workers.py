"""Spreads a large one-shot read over worker processes. Each tree is read whole by one of them."""

import fcntl
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn

import msgspec

from treetop.api import Problem
from treetop.ingest.batch import Batch, tidy
from treetop.ingest.log_tree import LogTree

# Below this, starting workers costs more than they save.
WORTHWHILE_BYTES = 16 * 2**20
# The one process that builds the forest cannot keep up with more.
_MOST_WORKERS = 4
_PIPE_BYTES = 2**20
_LENGTH_BYTES = 8

# A tree's batches end with its problems. Decoding checks the events, and an invalid one ends the read-ahead.
_decode = msgspec.msgpack.Decoder(Batch | list[Problem]).decode


def read_ahead(trees: Sequence[LogTree]) -> Iterator[Batch | LogTree]:
    """Each tree's batches and then the tree, in order. What no worker finishes stays unread, for the caller."""
    # A fork has the plugins loaded already, but is safe only on Linux and with no other thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    count = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(trees)) if can_fork else 0
    if count < 2 or sum(tree.size for tree in trees) < WORTHWHILE_BYTES:
        return
    loads, worker_of = [0] * count, {}
    for tree in trees:
        worker_of[tree] = loads.index(min(loads))
        loads[worker_of[tree]] += tree.size
    with ExitStack() as stack, suppress(OSError, msgspec.DecodeError):
        pipes = [
            _start([tree for tree in trees if worker_of[tree] == n], stack) for n in range(count)
        ]
        for tree in trees:
            pipe = pipes[worker_of[tree]]
            while isinstance(
                message := _decode(pipe.read(int.from_bytes(pipe.read(_LENGTH_BYTES)))), Batch
            ):
                tidy(message.events, message.scope, message.written_at)
                yield message
            tree.read_elsewhere(message)
            yield tree


def _start(trees: Sequence[LogTree], stack: ExitStack) -> BinaryIO:
    reading, writing = os.pipe()
    pipe = stack.enter_context(open(reading, "rb"))  # noqa: SIM115
    with open(writing, "wb") as theirs:
        with suppress(OSError):
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        if not (pid := os.fork()):
            pipe.close()
            _work(trees, theirs)
    stack.callback(os.waitpid, pid, 0)
    stack.callback(os.kill, pid, signal.SIGKILL)
    return pipe


def _work(trees: Sequence[LogTree], pipe: BinaryIO) -> NoReturn:
    def send(message: Batch | list[Problem]) -> None:
        data = msgspec.msgpack.encode(message)
        pipe.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    try:
        for tree in trees:
            for _, batch in tree.unchecked_batches(to_the_end=True):
                send(batch)
            send(tree.problems())
            pipe.flush()
            tree.close()
            gc.collect(0)  # a reader can hold cycles, and collection is off
    finally:
        os._exit(0)
