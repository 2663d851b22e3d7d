"""Spreads a large one-shot read over worker processes. Each tree is read whole by one of them."""

import fcntl
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple, NoReturn

import msgspec

from treetop.api import Problem
from treetop.ingest.batch import Batch, tidy
from treetop.ingest.log_tree import LogTree
from treetop.ingest.other_files import Stamps

logger = logging.getLogger(__name__)

# Below this, starting workers costs more than they save.
WORTHWHILE_BYTES = 16 * 2**20
# The one process that builds the forest cannot keep up with more.
_MAX_WORKERS = 4
_PIPE_BYTES = 2**20
_LENGTH_BYTES = 8


class _EndOfTree(NamedTuple):
    """What a worker knows of a tree after reading it, apart from the events."""

    problems: list[Problem]
    other_files: Stamps | None


Message = Batch | _EndOfTree
"""For each tree a worker sends its batches, and then its end."""
_decode = msgspec.msgpack.Decoder(Message).decode


class Workers:
    """Owns the worker processes of one read, and the pipes from them.

    `start` forks them if that is safe and worthwhile, and `close` ends them. A tree that no worker
    finishes stays unread, so the caller reads it in the ordinary way afterwards.
    """

    def __init__(self, trees: Sequence[LogTree]) -> None:
        self.awaited_tree: LogTree | None = None
        """The tree whose results are next, so that the watchdog can name a reader that hangs."""
        self._trees = trees
        self._pipes: dict[LogTree, BinaryIO] = {}
        self._cleanup = ExitStack()

    def start(self) -> None:
        try:
            for share in _share_out(self._trees):
                self._pipes.update(dict.fromkeys(share, self._fork(share)))
        except OSError:
            logger.warning("Workers cannot be started, so one process reads.", exc_info=True)
            self.close()

    def close(self) -> None:
        self._pipes = {}
        self._cleanup.close()

    def results(self) -> Iterator[Batch | LogTree]:
        """Yields each tree's batches and then the tree itself, in the order of the trees."""
        if not self._pipes:
            return
        try:
            for tree in self._trees:
                yield from self._receive_tree(tree)
                yield tree
        except (OSError, msgspec.DecodeError):
            # Decoding checks the events, so an invalid one leads here as well as a dead worker.
            logger.warning("A worker failed, so one process reads the rest.", exc_info=True)

    def whole_trees(self) -> Iterator[tuple[LogTree, Iterator[Batch]]]:
        """Yields every tree with its batches, which the caller must take before the next tree.

        This process reads the trees that no worker finishes.
        """
        for tree in self._trees:
            yield tree, self._batches_of(tree)

    def _batches_of(self, tree: LogTree) -> Iterator[Batch]:
        if self._pipes:
            try:
                yield from self._receive_tree(tree)
                return
            except (OSError, msgspec.DecodeError):
                logger.warning("A worker failed, so one process reads the rest.", exc_info=True)
                self.close()
                yield Batch(source=tree.source, provider="", written_at=0, restart=True)
        tree.restart()
        yield from tree.batches(to_the_end=True)
        tree.mark_read(tree.problems())

    def _receive_tree(self, tree: LogTree) -> Iterator[Batch]:
        self.awaited_tree = tree
        while isinstance(message := _receive(self._pipes[tree]), Batch):
            tidy(message.events, message.scope, message.written_at, with_presence=False)
            yield message
        tree.mark_read(message.problems)
        tree.other_files = message.other_files

    def _fork(self, trees: Sequence[LogTree]) -> BinaryIO:
        """Starts a worker for these trees, and returns the pipe from it."""
        read_end, write_end = os.pipe()
        ours = self._cleanup.enter_context(open(read_end, "rb"))  # noqa: SIM115
        with open(write_end, "wb") as theirs:
            with suppress(OSError):  # A smaller pipe is only slower.
                fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            pid = os.fork()
            if pid == 0:
                ours.close()
                _work(trees, theirs)
        self._cleanup.callback(os.waitpid, pid, 0)
        self._cleanup.callback(os.kill, pid, signal.SIGKILL)
        return ours


def _share_out(trees: Sequence[LogTree]) -> list[list[LogTree]]:
    """Divides the trees into a share of similar size for each worker, if there are to be any."""
    # A fork has the plugins loaded already, but is safe only on Linux and with no other thread.
    if sys.platform != "linux" or threading.active_count() > 1:
        return []
    count = min(_MAX_WORKERS, len(os.sched_getaffinity(0)), len(trees))
    if count < 2 or sum(tree.size for tree in trees) < WORTHWHILE_BYTES:
        return []
    shares: list[list[LogTree]] = [[] for _ in range(count)]
    sizes = [0 for _ in shares]
    for tree in trees:
        smallest = sizes.index(min(sizes))
        shares[smallest].append(tree)
        sizes[smallest] += tree.size
    return shares


def _work(trees: Sequence[LogTree], pipe: BinaryIO) -> NoReturn:
    """The whole life of a worker process."""
    try:
        for tree in trees:
            tree.restart()
            for _, batch in tree.unchecked_batches(to_the_end=True):
                _send(pipe, batch)
            _send(pipe, _EndOfTree(tree.problems(), tree.other_files))
            pipe.flush()
            tree.close()
            gc.collect(0)  # A reader can hold cycles, and automatic collection is off.
    except Exception:
        logger.exception("A worker failed.")
    finally:
        os._exit(0)


def _send(pipe: BinaryIO, message: Message) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(_LENGTH_BYTES) + data)


def _receive(pipe: BinaryIO) -> Message:
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    message: Message = _decode(pipe.read(length))
    return message
