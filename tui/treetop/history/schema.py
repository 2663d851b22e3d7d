"""The tables of the history. Later releases must open `sources`, and may empty `results`.

`sources` has one row for each tree of logs. A row is replaced and never changed, and no id is
used twice. Names and paths are bytes, because a file's name need not be text.

| column | holds |
|---|---|
| `name` | The provider's name, a colon, and its key for the tree. |
| `is_named` | Whether it was read through a PATH. Such a row is only a cache. |
| `provider` | The provider's name. |
| `modified_at` | When its files were last written, in epoch seconds. |
| `record` | A `records.Record` in msgpack: its files, and a summary of its events. |
| `ids` | The hashes of its events' ids, as little-endian 64-bit integers. See `sets.py`. |
| `events` | A list of `records.StoredBatch` in msgpack, compressed with zstandard. |

Each tree of a store has a row too. Its name is the provider's name, a colon, the store's path, a
zero byte and the id of its root. Once the store has lost the tree, another zero byte and a digest
follow, and the file in its record has no stamp. Its `modified_at` is the latest time in its events.

Everything in msgpack has field names, so a release can add fields without a new format.
`record`, `ids` and each result end in a checksum (see `checksums.py`), and zstandard has its own.

`results` holds what can be worked out again from `sources`, under a digest of all that it
depends on.
"""

FORMAT_VERSION = 1
STORE_SEPARATOR = "\0"
SCHEMA: tuple[str, ...] = (
    """create table sources (
        id integer primary key autoincrement,
        name blob not null,
        is_named integer not null,
        provider text not null,
        modified_at real not null,
        record blob not null,
        ids blob not null,
        events blob not null,
        unique (name, is_named)
    )""",
    "create table results (key blob not null unique, value blob not null)",
)
"""The CREATE statements, one in each string."""
