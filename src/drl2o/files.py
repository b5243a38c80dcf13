"""Write a file so that an interruption leaves the old one, or none."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drl2o.errors import InputError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only once it is whole and on the disk.

    Writers of one path take turns. A link is followed, a file keeps its permissions, and a pipe
    or a device is written to directly.
    """
    path = Path(path)
    require_writable(path)
    if _is_stream(path):
        yield path
        return
    scratch = scratch_of(path)
    scratch.parent.mkdir(parents=True, exist_ok=True)
    with _claimed(scratch):
        try:
            if path.exists():
                shutil.copymode(path, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        scratch.replace(path.resolve())


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} cannot be written: it is read-only")
    if path.is_symlink() and Path(os.path.realpath(path)).is_symlink():
        raise InputError(f"{path} cannot be written: its links form a loop")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a writable folder")


def scratch_of(path: Path) -> Path:
    """The file that exists while `path` is being replaced, or after its writer was killed."""
    target = path.resolve()
    return target.with_name(f".{target.name}.partial")


def is_device(path: Path) -> bool:
    """Whether `path` is a name like /dev/stdout, which may stand for a file that a shell opened."""
    return path.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd")


def _is_stream(path: Path) -> bool:
    return is_device(path) or (path.exists() and not path.is_file())


@contextmanager
def _claimed(scratch: Path) -> Iterator[None]:
    """Hold `scratch`, emptied, against other writers, if the system has locks."""
    while True:
        with scratch.open("ab") as file:
            try:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            except ImportError, OSError:
                break
            try:
                ours = os.path.samestat(os.fstat(file.fileno()), scratch.stat())
            except FileNotFoundError:
                ours = False
            if ours:  # else the writer before us has renamed the file that we waited for
                file.truncate(0)
                yield
                return
    yield
