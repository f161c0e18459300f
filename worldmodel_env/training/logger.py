"""Logs scalars and images for TensorBoard.

Events are written synchronously. SummaryWriter writes in a background thread, where a full disk cannot be
reported to the caller.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from worldmodel_env.files import translate_disk_full_error
from worldmodel_env.training import distributed

_EVENT_FILE_PATH: ContextVar[Path | None] = ContextVar("event_file_path", default=None)


@contextmanager
def log_to(directory: Path | None) -> Iterator[None]:
    """Write the events that the body logs on rank 0 to a new file. Events outside this context are discarded.

    Args:
        directory: The log directory, which is created at the first event. None disables logging.
    """
    path = None
    if directory is not None and distributed.get_rank() == 0:
        path = directory / f"events.out.tfevents.{time.time_ns()}"
    token = _EVENT_FILE_PATH.set(path)
    try:
        yield
    finally:
        _EVENT_FILE_PATH.reset(token)


def log_scalar(tag: str, value: float, step: int) -> None:
    """Append the point (`step`, `value`) to the curve `tag`."""
    _write_event(summary.scalar(tag, value), step)


def log_image(tag: str, image: np.ndarray) -> None:
    """Log a uint8 RGB `image` of shape (height, width, 3) under `tag`."""
    _write_event(summary.image(tag, image, dataformats="HWC"), step=0)


def _write_event(event_summary: Summary, step: int) -> None:
    path = _EVENT_FILE_PATH.get()
    if path is None:
        return
    event = Event(wall_time=time.time(), step=step, summary=event_summary)
    with translate_disk_full_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
