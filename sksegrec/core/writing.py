"""Write users' files: whole or not at all, and never more readable than they were."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a failure keeps the old content.

    An existing file keeps its permissions and owner. Links, pipes and devices are written through.
    """
    if _is_stream(path):
        path.write_bytes(content)
        return
    with _draft_for(path) as (draft, target):
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not target.exists() or _identity(target) == _identity(draft):
            draft.replace(target)
        else:  # A new file would lose the owner or the other names. The draft proved there is room.
            draft.unlink()
            target.write_bytes(content)


def check_writable(path: Path) -> None:
    """Raise now the error that `write_atomically` would raise later, short of a full disk."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not _is_stream(path):
        with _draft_for(path):
            pass


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _identity(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_nlink


@contextmanager
def _draft_for(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield an empty file beside the one that ``path`` leads to, and that one."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if target.exists():
            target.open("ab").close()  # A rename would get past the file's write protection.
        draft.touch(0o600 if target.exists() else 0o666)
        try:
            if target.exists() and _identity(target) == _identity(draft):
                shutil.copystat(target, draft)
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
