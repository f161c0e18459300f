"""The evaluate command."""

from typing import Any

from tyro.conf import Positional

from worldmodel.arguments import Model, PathLike


def evaluate(
    model: Positional[Model],
    episodes: Positional[PathLike],
    html: PathLike | None = None,
    horizons: tuple[int, ...] = (10, 30, 60),
    spans: tuple[int, ...] = (20, 100),
    by_colour: bool = True,
    device: str = "cpu",
    allow_training_episodes: bool = False,
) -> dict[str, Any]:
    """Score a model's segmentation and rollouts on held-out episodes.

    Args:
        model: A model's directory, a pretrained model (causalworld-push, causalworld-reach, robosuite-lift or
            vizdoom-defend-line), or a Hugging Face repository as owner/name. From Python, also a WorldModel.
        episodes: A directory of held-out episodes, such as those of collect --seed 1000000. Segmentation scores
            require collect --masks.
        html: Also write a self-contained HTML report with the rollouts to this file. An earlier report is replaced.
        horizons: Rollout lengths to score, in steps. A horizon requires episodes that are at least 3 steps longer.
        spans: Lengths of the episode prefixes over which segmentation is scored, in steps. Shorter episodes are
            skipped.
        by_colour: Refine the predicted masks by pixel color, if the model supports it. Otherwise, the masks are the
            attention maps.
        device: The torch device, such as cpu or cuda.
        allow_training_episodes: Score episodes that the model was trained on, instead of rejecting them.

    Returns:
        A dict with the diagnostics `verdict` (a list of paragraphs), `trusted_steps` (the reliable horizon),
        `slot_horizon`, `reward` and `termination`; the counts `episodes`, `training_episodes` and `with_masks`; the
        segmentation scores, such as `fg_ari`, `mbo` and `object_iou`, which are None without masks; the prediction
        scores at the episodes' ends, such as `slot_mse`, `psnr` and `ssim`; the same scores by length in `horizons`
        and `spans`; and the path `html`.
    """
    from worldmodel.pipelines.evaluate import evaluate_model

    return evaluate_model(
        model_source=model,
        episode_directory=episodes,
        html_path=html,
        horizons=horizons,
        spans=spans,
        refine_masks_by_color=by_colour,
        device=device,
        allow_training_episodes=allow_training_episodes,
    )
