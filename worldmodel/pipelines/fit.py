"""Alternates between recording real episodes and training a model on them."""

import json
import math
import shlex
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from collectors import policies
from collectors.env_factory import EnvFactory, serialize_env_kwargs
from collectors.policies import Policy, resolve_policy
from collectors.recording import run_episodes
from collectors.results import EpisodeResult, summarize_results
from worldmodel.arguments import DynamicsChoice, Env, Kwargs, PathLike, PolicyChoice, PresetChoice, check_positive
from worldmodel.pipelines.actor_check import diagnose_actor
from worldmodel.pipelines.agent_evaluation import evaluate_in_imagination
from worldmodel.pipelines.agents import create_exploration_policy, create_head_agent, wrap_with_encoder
from worldmodel.pipelines.recording_schedule import EpisodeRecorder, RecordingSchedule
from worldmodel.pipelines.training_job import TrainingJob
from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.files import check_writable
from worldmodel_env.redaction import redact_paths
from worldmodel_env.training import logger
from worldmodel_env.training.distributed import run_on_rank_zero
from worldmodel_env.worlds import TUNING_SEED

SHORT_ITERATION_FRACTION = 0.4
"""Fraction of the preset's gradient steps in every training iteration except the one at full length."""
MIN_EVALUATION_EPISODES = 10
"""Lower bound of the final evaluation's size, unless there are fewer initial episodes than this."""
ROUND_EPISODES_PER_EVALUATION_EPISODE = 3
LOGGED_SCORES = ("mean_return", "imagined_mean_return", "success_rate", "imagined_success_rate")


def fit_model(
    *,
    env: Env,
    output_directory: PathLike,
    num_initial_episodes: int | None,
    num_rounds: int,
    num_round_episodes: int | None,
    policy: PolicyChoice,
    preset: PresetChoice,
    dynamics: DynamicsChoice | None,
    episode_directory: PathLike | None,
    time_limit: int | None,
    env_kwargs: Kwargs | None,
    camera: str | None,
    proprio: tuple[str, ...] | None,
    seed: int,
    device: str,
    num_workers: int | None,
) -> dict[str, Any]:
    """Run `worldmodel.fit`, which documents the arguments and the result."""
    check_positive(steps=time_limit, workers=num_workers)
    schedule = RecordingSchedule(num_initial_episodes, num_rounds, num_round_episodes)
    initial_policy = resolve_policy(policy)
    job = TrainingJob(output_directory, preset, dynamics, seed, device)
    env_factory = EnvFactory.from_name(env, env_kwargs, steps=time_limit, camera=camera, proprio=proprio)
    observation_keys = env_factory.describe_observation()
    has_proprio = any(key != observation_keys["image"] for key in observation_keys["kept"])
    job.preset_resolver.validate(env if isinstance(env, str) else None, env_factory.size, has_proprio)
    if episode_directory is None:
        episode_directory = f"{job.output_directory}-episodes"
    episode_directory = Path(episode_directory).expanduser()
    if episode_directory.resolve().is_relative_to(job.output_directory.resolve()):
        raise UserError(
            f"data must be outside out, which has to be empty until the model is saved, got data={episode_directory} "
            f"and out={job.output_directory}. Pass another directory."
        )
    check_writable(episode_directory / "first")

    print(f"Recording the observation as {json.dumps(observation_keys)}.", file=sys.stderr)
    recorder = EpisodeRecorder(env_factory, episode_directory, schedule.allocate_seeds(seed), num_workers)
    loop = _FitLoop(job, schedule, recorder, initial_policy, seed)
    for round_index in range(num_rounds):
        loop.run_round(round_index)
    evaluation = loop.run_final_iteration()

    options = {
        "episodes": num_initial_episodes,
        "rounds": num_rounds,
        "round-episodes": num_round_episodes,
        "steps": time_limit,
        "camera": redact_paths(camera),
        "kwargs": json.dumps(serialize_env_kwargs(env_factory.kwargs)) if env_kwargs else None,
    }
    training_result = job.finish_training(loop.trainer, _format_command(env, options, proprio, policy))
    print("\n".join(evaluation["verdict"]), file=sys.stderr)
    return training_result | {"observation": observation_keys, "rounds": loop.round_scores} | evaluation


class _FitLoop:
    """The state between the rounds. The constructor records the initial episodes, and trains perception on them."""

    def __init__(
        self,
        job: TrainingJob,
        schedule: RecordingSchedule,
        recorder: EpisodeRecorder,
        initial_policy: Policy,
        seed: int,
    ) -> None:
        self.job = job
        self.schedule = schedule
        self.recorder = recorder
        self.seed = seed
        self.round_scores: dict[str, dict[str, Any]] = {}

        episodes = recorder.record_phase("first", initial_policy, schedule.initial_budget)
        self.num_initial_episodes = len(episodes)
        # An estimate, until a round has been recorded.
        estimated_round_size = len(episodes) * schedule.round_budget.num_steps // schedule.initial_budget.num_steps
        self.num_round_episodes = schedule.round_budget.num_episodes or estimated_round_size

        self.trainer = job.create_trainer(episodes)
        self.model = self.trainer.model
        self.create_actor = create_head_agent(self.model, self.model.actor)

    def run_round(self, round_index: int) -> None:
        """Train on the episodes so far, then record episodes with the new policies and add them to the data."""
        scores = self._run_training_iteration(round_index)
        policy = create_exploration_policy(self.model, self.trainer.train_exploration_policy())
        # The cache key hashes all training so far, so the episodes of another run's policy are never reused.
        phase_name = f"round-{round_index + 1}-{self.job.stage_cache.key}"
        episodes = self.recorder.record_phase(phase_name, policy, self.schedule.round_budget)
        self.num_round_episodes = len(episodes)
        self.trainer.add_episodes(episodes)
        self._report_scores(round_index, scores, _read_actor_results(episodes))

    def run_final_iteration(self) -> dict[str, Any]:
        """Train on all episodes, and compare the actor with a random policy on held-out seeds.

        Returns:
            The "baselines", "failed" and "verdict" entries of the command's result.
        """
        scores = self._run_training_iteration(self.schedule.num_rounds)
        actor_results = self._evaluate_policy(wrap_with_encoder(self.model, self.create_actor, "actor"), "actor")
        self._report_scores(self.schedule.num_rounds, scores, actor_results)
        random_results = self._evaluate_policy(policies.create_random_behavior, "random")
        diagnosis = diagnose_actor(
            self.model,
            actor_returns=[result.total_reward for result in actor_results],
            random_returns=[result.total_reward for result in random_results],
            imagined_return=scores["imagined_mean_return"],
        )
        return {"baselines": {"random": summarize_results(random_results)}} | diagnosis

    def _run_training_iteration(self, round_index: int) -> dict[str, Any]:
        """Train the model, and return the size of its data and the imagined scores of its actor."""
        full_iteration_index = max(0, self.schedule.num_rounds - self.trainer.preset.num_rounds_after_full_training)
        self.trainer.train_iteration(1.0 if round_index == full_iteration_index else SHORT_ITERATION_FRACTION)
        imagined_scores = evaluate_in_imagination(self.model, self.create_actor(self.seed))
        return {"real_steps": self.model.card.num_real_steps} | imagined_scores

    def _evaluate_policy(self, policy: Policy, label: str) -> list[EpisodeResult]:
        num_episodes = max(
            2,  # The minimum for a margin of error.
            min(MIN_EVALUATION_EPISODES, self.num_initial_episodes),
            math.ceil(self.num_round_episodes / ROUND_EPISODES_PER_EVALUATION_EPISODE),
        )
        seeds = range(TUNING_SEED, TUNING_SEED + num_episodes)
        recorder = self.recorder
        return run_on_rank_zero(
            partial(run_episodes, recorder.make_env, policy, seeds, recorder.num_workers, label=label)
        )

    def _report_scores(self, round_index: int, scores: dict[str, Any], actor_results: Sequence[EpisodeResult]) -> None:
        """Add the actor's real scores to `scores`, then store, log and print them."""
        if actor_results:
            scores = scores | summarize_results(actor_results)
        self.round_scores[f"after {round_index} rounds"] = scores
        with logger.log_to(self.job.log_directory):
            for name in LOGGED_SCORES:
                if scores.get(name) is not None:
                    logger.log_scalar(f"actor/{name}", scores[name], scores["real_steps"])
        real_return = scores.get("mean_return", math.nan)
        imagined_return = scores["imagined_mean_return"]
        print(
            f"After {round_index} rounds the actor's return is {real_return:.4g} real, {imagined_return:.4g} imagined.",
            file=sys.stderr,
        )


def _read_actor_results(episodes: Episodes) -> list[EpisodeResult]:
    """Return the results of the noise-free actor. The headers identify its episodes, so no others are read."""
    return [
        EpisodeResult.from_episode(episodes[index])
        for index, header in enumerate(episodes.read_headers())
        if header.policy == "actor"
    ]


def _format_command(
    env: Env, options: Mapping[str, object], proprio: tuple[str, ...] | None, policy: PolicyChoice
) -> str:
    """Return the command line for the model's metadata, with placeholders for local paths and Python objects."""
    arguments = ["fit", redact_paths(env) if isinstance(env, str) else "ENV"]
    for name, value in options.items():
        if value is not None:
            arguments += [f"--{name}", str(value)]
    if proprio is not None:
        arguments += ["--proprio", *redact_paths(proprio)]
    arguments += ["--policy", policy if isinstance(policy, str) else "CUSTOM"]
    return shlex.join(arguments)
