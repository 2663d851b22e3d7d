"""Tells local file systems from those that can change without this machine's kernel knowing."""

import os
from pathlib import Path

MOUNT_TABLE = Path("/proc/self/mountinfo")
# Each is the start of a type's name, so "nfs" covers nfs4, and "fuse" covers fuse.sshfs.
_SHARED_TYPES = (
    "9p",
    "afs",
    "beegfs",
    "ceph",
    "cifs",
    "coda",
    "drvfs",
    "fakeowner",
    "fuse",
    "gfs",
    "gpfs",
    "lustre",
    "nfs",
    "ocfs",
    "panfs",
    "prl_fs",
    "smb",
    "vboxsf",
    "virtiofs",
    "vmhgfs",
    "wekafs",
)


class Mounts:
    """Looks each device up once in Linux's table of mounts. Only the reader thread calls it."""

    def __init__(self) -> None:
        self._is_local: dict[int, bool] = {}

    def is_local(self, device: int) -> bool:
        """False for network and FUSE file systems. Raises OSError if the table cannot be read."""
        if device not in self._is_local:
            self._is_local[device] = not _type_of(device).startswith(_SHARED_TYPES)
        return self._is_local[device]


def _type_of(device: int) -> str:
    """Returns "" for a device that the table does not list, such as a Btrfs subvolume."""
    number = f"{os.major(device)}:{os.minor(device)}"
    for line in MOUNT_TABLE.read_text(errors="replace").split("\n"):
        # A line reads like "36 35 0:52 / /mnt rw,relatime - nfs4 host:/export rw".
        mount, _, file_system = line.partition(" - ")
        if mount.split(" ")[2:3] == [number]:
            return file_system.split(" ")[0]
    return ""
