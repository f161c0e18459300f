"""Resolves the name of a model to a local directory."""

from pathlib import Path

from worldmodel_env.checkpoints import hub
from worldmodel_env.worlds import PRETRAINED_DIRECTORY, PRETRAINED_WORLDS


def resolve_model_directory(model: str | Path) -> Path:
    """Return the directory of a shipped model, a local model or a Hugging Face repository, in this precedence.

    Raises:
        FileNotFoundError: `model` is none of these.
    """
    is_shipped = isinstance(model, str) and model in PRETRAINED_WORLDS
    directory = PRETRAINED_DIRECTORY / model if is_shipped else Path(model).expanduser()
    if directory.is_dir():
        return directory
    shipped_names = ", ".join(PRETRAINED_WORLDS)
    remedy = f"Pass a directory made by worldmodel train or fit, OWNER/NAME, or a shipped name: {shipped_names}."
    # A typo in a local path such as runs/model must not download a third party's model.
    if not isinstance(model, str) or not hub.is_repository_id(model) or directory.parent.exists():
        raise FileNotFoundError(f"There is no model {str(model)!r}. {remedy}")
    try:
        return hub.download_model(model)
    except hub.DownloadError as error:
        raise FileNotFoundError(f"There is no model {model!r}, here or on Hugging Face ({error}). {remedy}") from error
