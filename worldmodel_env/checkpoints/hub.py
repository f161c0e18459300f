"""Downloads models from the Hugging Face Hub."""

import re
from pathlib import Path

from worldmodel_env.checkpoints.metadata import METADATA_FILE_NAME, WEIGHTS_FILE_NAME
from worldmodel_env.errors import require_dependency
from worldmodel_env.library_defaults import disable_hub_telemetry

REPOSITORY_ID_PATTERN = re.compile(r"\w[-\w.]*/[-\w.]+")


class DownloadError(OSError):
    """The repository does not exist, cannot be reached, or lacks a model file."""


def is_repository_id(name: str) -> bool:
    """Return whether `name` has the form OWNER/NAME."""
    return REPOSITORY_ID_PATTERN.fullmatch(name) is not None


def download_model(repository_id: str) -> Path:
    """Download both model files of a repository, and return their directory in the Hub cache."""
    disable_hub_telemetry()
    feature = f"There is no model {repository_id!r} here, and a download from Hugging Face"
    with require_dependency(feature, "pip install huggingface_hub"):
        from huggingface_hub import errors, hf_hub_download

    try:
        snapshot_directory = Path(hf_hub_download(repository_id, METADATA_FILE_NAME)).parent
        # A snapshot is named after its commit. Both files must come from the same one.
        hf_hub_download(repository_id, WEIGHTS_FILE_NAME, revision=snapshot_directory.name)
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        raise DownloadError(type(error).__name__) from error
    return snapshot_directory
