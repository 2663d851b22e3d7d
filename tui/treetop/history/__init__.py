"""Keeps the events of every tree that has been read, and the results worked out from them.

`docs/architecture.md` says how the parts work together. They share these words:

- A *source* is one tree of logs, or one tree of a store, with its events. It takes up one row.
- A *store* is another program's database, which a poller reads.
- A *reading* says which files a source was read from, and what state they were in.
- A *stamp* is a file's size, times and inode. It is *settled* once any further write must alter it.
- A *named* source was read through a PATH. It is only a cache, and does not outlive its logs.
- A *set* is a group of sources that must be replayed together for each call to count once.
- A *result* is anything that is kept only to save time, such as the answers for one set.
- A *survey* asks one question of every tree.
"""
