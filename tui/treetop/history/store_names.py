"""Makes and takes apart the names of the sources that hold a store's trees.

A store is called `PROVIDER:PATH`. One of its trees is called by that and the id of its root. When
the store loses the tree, the tree's revision is added, so that a later tree can have the same root.
"""

from treetop.history.records import Source
from treetop.history.schema import STORE_SEPARATOR


def tree_name(store: str, root: str) -> str:
    """Return the name for a tree that is in its store."""
    return f"{store}{STORE_SEPARATOR}{root}"


def lost_tree_name(source: Source) -> str:
    """Return the name for a tree that its store has just lost."""
    return f"{source.name}{STORE_SEPARATOR}{source.record.revision.hex()}"


def is_from_store(source: Source) -> bool:
    """Whether a source is a store's tree, and not a tree of logs."""
    return STORE_SEPARATOR in source.name


def is_lost_tree(source: Source) -> bool:
    """Whether a source is a tree that its store is known to have lost."""
    return source.name.count(STORE_SEPARATOR) > 1


def store_of(source: Source) -> str:
    """Return the name of a tree's store."""
    return source.name.split(STORE_SEPARATOR)[0]


def root_of(source: Source) -> str:
    """Return the id of a tree's root."""
    return source.name.split(STORE_SEPARATOR)[1]


def provider_of(store: str) -> str:
    """Return the name of a store's provider."""
    provider, _, _ = store.partition(":/")
    return provider


def path_of(source: Source) -> bytes:
    """Return the path of a tree's store, which is the only file in its record."""
    return source.record.reading.files[0].path
