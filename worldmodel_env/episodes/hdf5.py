"""Reads HDF5 files without following references to other files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from worldmodel_env.errors import UserError

MAX_ARRAY_GIB = 4
MAX_ARRAY_BYTES = MAX_ARRAY_GIB * 2**30


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open `path` for reading, without a lock if possible, since some network file systems have none.

    Raises:
        UserError: If the file has an external link, external storage or a virtual dataset.
    """
    with _open_with_matching_locking(path) as file:
        _check_self_contained(file)
        yield file


def get_numeric_dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """Return the dataset `name` of `group` without reading it.

    Raises:
        UserError: If it is not numeric, or if reading it would allocate more than MAX_ARRAY_BYTES.
    """
    dataset = group[name]
    if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biuf":
        raise UserError(f"{name!r} is not an array of numbers")
    if dataset.nbytes > MAX_ARRAY_BYTES:
        raise UserError(f"{name!r} declares {dataset.nbytes} bytes, over the limit of {MAX_ARRAY_GIB} GiB")
    return dataset


def _open_with_matching_locking(path: Path) -> h5py.File:
    # If this process already has the file open, HDF5 accepts only the `locking` value of that handle.
    for locking in (False, None, True):
        try:
            return h5py.File(path, "r", locking=locking)
        except OSError as error:
            if "locking" not in str(error) and "file locks" not in str(error):
                raise
    return h5py.File(path, "r", locking="best-effort")


def _check_self_contained(file: h5py.File) -> None:
    # The low-level API visits every link without resolving it.
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    for name, link_type in links:
        reference = _describe_external_reference(file, name, link_type)
        if reference is not None:
            raise UserError(
                f"{name.decode(errors='replace')!r} {reference}, so its data may be in another file. "
                "Save a copy that contains all its data."
            )


def _describe_external_reference(file: h5py.File, name: bytes, link_type: int) -> str | None:
    if link_type == h5py.h5l.TYPE_SOFT:
        return None  # Its target is another link of this file, which is checked separately.
    if link_type != h5py.h5l.TYPE_HARD:
        return "is an external link"
    member = h5py.h5o.open(file.id, name)
    if not isinstance(member, h5py.h5d.DatasetID):
        return None
    properties = member.get_create_plist()
    if properties.get_layout() == h5py.h5d.VIRTUAL:
        return "is a virtual dataset"
    if properties.get_external_count() > 0:
        return "has external storage"
    return None
