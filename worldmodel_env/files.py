"""Atomic writes, and checks of output paths that run before any work."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def translate_disk_full_error(path: Path) -> Iterator[None]:
    """Add `path` and a remedy to an OSError that reports a full disk, quota or file size limit."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL_ERRNOS:
            raise
        remedy = "Completed work is kept: free some disk space, and run the same command again."
        raise OSError(error.errno, f"{error.strerror}, so {path} was not written. {remedy}") from error


@contextmanager
def create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the body succeeds. Otherwise, remove it.

    Args:
        path: The file or directory to create. Missing parents are created, and symlinks are followed.

    Yields:
        A path that does not exist yet, in the target's directory and with the suffix of `path`.
    """
    target_path = path.expanduser().resolve()
    temporary_path = target_path.with_name(_create_temporary_name(path.name or target_path.name))
    try:
        with translate_disk_full_error(path):
            target_path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary_path
            _sync_files(temporary_path)
            if os.name == "nt" and temporary_path.is_dir() and target_path.is_dir():
                target_path.rmdir()  # Windows cannot rename onto an empty directory.
            temporary_path.replace(target_path)
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        elif temporary_path.exists():
            temporary_path.unlink()


def write_atomic(path: Path, data: bytes) -> None:
    """Create or replace the file at `path`, such that no reader sees a partial write."""
    with create_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def check_path_available(path: Path) -> None:
    """Raise OSError unless `create_atomically` can create `path` without overwriting anything."""
    target_path = path.expanduser().resolve()
    if target_path.exists():
        if not target_path.is_dir() or any(target_path.iterdir()):
            raise FileExistsError(
                f"{path} already exists, and will not be overwritten. Remove it, or choose another name."
            )
        is_mount_point = target_path.is_mount()
        if is_mount_point or target_path.samefile(os.curdir):
            role = "a mount point" if is_mount_point else "the working directory"
            raise FileExistsError(
                f"The output path '{path}' is {role}, which cannot be replaced atomically. "
                f"Name a new directory inside it, such as '{path / 'output'}'."
            )
    check_writable(path)


def check_writable(path: Path) -> None:
    """Raise OSError unless `path` and its missing parents can be created. Leave nothing on disk."""
    target_path = path.expanduser().resolve()
    remedy = "Choose another path."
    # Only a loop leaves a symlink in a resolved path.
    if any(ancestor.is_symlink() for ancestor in (target_path, *target_path.parents)):
        raise OSError(f"{path} cannot be written: it has a symlink loop. {remedy}")
    directory = next(parent for parent in target_path.parents if parent.exists())
    if not directory.is_dir():
        raise NotADirectoryError(f"{path} cannot be written: {directory} is not a directory. {remedy}")
    # Only an attempt detects all of permissions, read-only file systems and overlong names.
    missing_names = target_path.relative_to(directory).parts
    longest_name = max(missing_names, key=lambda name: len(os.fsencode(name)))
    probe_path = directory / _create_temporary_name(longest_name)
    try:
        probe_path.mkdir()
    except OSError as error:
        raise type(error)(f"{path} cannot be written in {directory}: {error.strerror}. {remedy}") from error
    probe_path.rmdir()


def normalize_output_path(path: str | Path) -> Path:
    """Expand `~` in `path`, and resolve it if it has no usable name or parent, as in `runs/new/..`."""
    path = Path(path).expanduser()
    has_no_name = path.name in ("", os.pardir)
    has_unreachable_parent = os.pardir in path.parts and not path.parent.is_dir()
    return path.resolve() if has_no_name or has_unreachable_parent else path


def get_working_directory(path: Path) -> Path:
    """Return the hidden sibling of the output `path`, in which a job stores its progress."""
    target_path = path.expanduser().resolve()
    return target_path.with_name(f".{target_path.name}.unfinished")


def _create_temporary_name(name: str) -> str:
    # It ends in `name`, because writers select the file format by the suffix.
    return f".{uuid.uuid4().hex[:12]}.{name}"


def _sync_files(root_path: Path) -> None:
    """Flush a file, or all files under a directory, so that a power loss cannot truncate them."""
    for path in (root_path, *root_path.rglob("*")):
        if path.is_file():
            with path.open("r+b") as stream:
                os.fsync(stream.fileno())
