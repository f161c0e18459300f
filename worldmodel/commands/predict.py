"""The predict command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import Model, PathLike


def predict(
    model: Positional[Model],
    video: Positional[PathLike],
    out: PathLike | None = None,
    context: int = 6,
    steps: int = 50,
    device: str = "cpu",
) -> dict[str, Any]:
    """Continue a clip open loop, and write a video of the real and the predicted frames side by side.

    Args:
        model: The name of a shipped model, or a model directory.
        video: A single clip, in a format that import reads. It must contain actions if the model was trained with them.
        out: A new .mp4 or .gif file. By default, NAME-predicted.mp4 in the working directory.
        context: The number of initial frames that the model observes.
        steps: The maximum number of frames to predict. The prediction ends with the clip.
        device: The torch device, such as cpu or cuda.

    Returns:
        A dict with the path of the written `video`, the number of `context` frames, and the number of predicted
        `steps`.
    """
    from worldmodel.pipelines.predict import predict_video

    return predict_video(model, video, out, context, steps, device)
