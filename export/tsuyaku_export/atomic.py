"""Files and folders that appear whole or not at all.

Each write has a hidden workspace beside its destination, locked for as long as the writer lives:

    .NAME.1a2b3c4d.tsuyaku-draft/lock
                                 new/NAME    the draft
                                 old/NAME    the replaced folder, between two renames

SIGTERM removes it. After a kill it is no longer locked, and the next write beside it removes it.
"""

import ctypes
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SUFFIX = ".tsuyaku-draft"
AT_FDCWD, RENAME_EXCHANGE = -100, 2  # from Linux's headers

_workspaces: set[Path] = set()  # those of this process
_cleaned_folders: set[Path] = set()
if hasattr(os, "register_at_fork"):  # SIGTERM to a forked child must spare its parent's drafts
    os.register_at_fork(after_in_child=_workspaces.clear)


@contextmanager
def atomic_file(destination: Path) -> Iterator[Path]:
    """Yields a path to write. The file takes the place of `destination` if the block succeeds.

    The destination's folder must exist. A file that is replaced passes on its mode and owner.
    """
    destination = destination.resolve()
    if destination.parent not in _cleaned_folders:  # once, or n files would cost n listings
        _cleaned_folders.add(destination.parent)
        clean_up_after_kills(destination.parent)
    with _workspace(destination) as workspace:
        draft = workspace / "new" / destination.name
        yield draft
        _flush(draft)
        _inherit_permissions(destination, draft)
        draft.replace(destination)


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `destination` if the block succeeds."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    clean_up_after_kills(destination.parent)
    with _workspace(destination) as workspace:
        draft = workspace / "new" / destination.name
        draft.mkdir()
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                _flush(path)
        if not destination.exists():
            draft.rename(destination)
            return
        _inherit_permissions(destination, draft)
        if not _exchange(draft, destination):
            (workspace / "old").mkdir()
            destination.rename(workspace / "old" / destination.name)
            draft.rename(destination)


def clean_up_after_kills(folder: Path) -> None:
    """Removes the drafts of dead writers, and puts back any folder that one had moved aside."""
    for lock in folder.glob(f".*{SUFFIX}/lock"):
        from filelock import FileLock  # slow to import, and seldom needed here

        # The lock's Timeout is an OSError: its writer is alive.
        with suppress(OSError), FileLock(lock, blocking=False):
            _discard(lock.parent)


@contextmanager
def _workspace(destination: Path) -> Iterator[Path]:
    from filelock import FileLock

    workspace = destination.with_name(f".{destination.name[:48]}.{secrets.token_hex(4)}{SUFFIX}")
    try:
        workspace.mkdir(mode=0o700)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from error
    _workspaces.add(workspace)
    _catch_sigterm()
    try:
        with FileLock(workspace / "lock"):
            (workspace / "new").mkdir()
            yield workspace
    finally:
        _discard(workspace)
        _workspaces.discard(workspace)
        _catch_sigterm()


def _discard(workspace: Path) -> None:
    for moved_aside in workspace.glob("old/*"):
        if not (workspace.parent / moved_aside.name).exists():
            moved_aside.rename(workspace.parent / moved_aside.name)
    for part in ("new", "old", "."):  # the lock goes last, since it marks the rest for removal
        shutil.rmtree(workspace / part, ignore_errors=True)


def _catch_sigterm() -> None:
    """Handles SIGTERM while there are drafts, unless the program has a handler of its own."""
    is_free = signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, _terminate)
    if is_free and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate if _workspaces else signal.SIG_DFL)


def _terminate(number: int, _frame: object) -> None:
    for workspace in list(_workspaces):
        _discard(workspace)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step. False where the system or the file system cannot."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if renameat2 is None:
        return False
    return renameat2(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0


def _flush(path: Path) -> None:
    """Otherwise a power cut could keep the rename and lose the contents."""
    with path.open("r+b" if sys.platform == "win32" else "rb") as file:
        os.fsync(file.fileno())


def _inherit_permissions(replaced: Path, draft: Path) -> None:
    if not replaced.exists():
        return
    if sys.platform != "win32":
        status = replaced.stat()
        with suppress(OSError):  # any member may set the group, but only root the owner
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    with suppress(PermissionError):  # FAT and some network shares have no modes
        shutil.copystat(replaced, draft)  # the mode and any access control list
        os.utime(draft)
