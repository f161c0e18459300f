"""The play command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import Model


def play(model: Positional[Model], zoom: int = 5, seed: int | None = None, device: str = "cpu") -> dict[str, Any]:
    """Control an imagined env with the keyboard. Press Escape to quit.

    Args:
        model: A model's directory, a pretrained model (causalworld-push, causalworld-reach, robosuite-lift or
            vizdoom-defend-line), or a Hugging Face repository as owner/name. From Python, also a WorldModel.
        zoom: Scale factor of the window, relative to the frame size.
        seed: Seed of every episode. By default, each episode is different.
        device: The torch device, such as cpu or cuda.

    Returns:
        A dict with the total number of `steps`, and `imagined_returns`, the task return of each episode. The last
        entry belongs to the unfinished episode.
    """
    from worldmodel.pipelines.play import play_in_imagination

    return play_in_imagination(model_source=model, zoom=zoom, seed=seed, device=device)
