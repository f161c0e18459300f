"""Runs an imagined env under keyboard control."""

import sys
from typing import Any

import gymnasium

from worldmodel.arguments import Model, check_positive
from worldmodel.pipelines.keyboard import create_key_bindings
from worldmodel_env.errors import require_dependency
from worldmodel_env.library_defaults import preload_matplotlib
from worldmodel_env.worlds import WORLDS

with require_dependency("play", "pip install pygame-ce"):
    # Imported first, because Gymnasium's error for a missing pygame is not an ImportError.
    import pygame  # noqa: F401

    preload_matplotlib()
    from gymnasium.utils.play import play


def play_in_imagination(*, model_source: Model, zoom: int, seed: int | None, device: str) -> dict[str, Any]:
    """Run `worldmodel.play`, which documents the arguments and the result."""
    check_positive(zoom=zoom)
    env = gymnasium.make("Imagined-v0", model=model_source, device=device, render_mode="rgb_array")
    card = env.get_wrapper_attr("model").card
    card.require_signal("actions", "Playing")
    keys_by_env_id = {world.pixels_id: world.action_keys for world in WORLDS.values()}
    bindings = create_key_bindings(card.actions, keys_by_env_id.get(card.source.env_id, ""))
    task_returns = [0.0]
    num_steps = 0

    def record_step(
        _observation: Any,
        _next_observation: Any,
        _action: Any,
        _reward: float,
        terminated: bool,
        truncated: bool,
        info: dict[str, Any],
    ) -> None:
        nonlocal num_steps
        num_steps += 1
        task_returns[-1] += float(info["task_reward"])
        if terminated or truncated:
            message = f"Episode {len(task_returns)} ended with an imagined return of {task_returns[-1]:.4g}."
            print(message, file=sys.stderr)
            task_returns.append(0.0)

    print(f"{bindings.instructions} Press Escape to quit.", file=sys.stderr)
    play(
        env,
        zoom=zoom,
        callback=record_step,
        keys_to_action=bindings.keys_to_action,
        seed=seed,
        noop=bindings.noop_action,
    )
    return {"steps": num_steps, "imagined_returns": task_returns}
