"""Runs the training stages of a world model in order.

A stage's name determines its seed, so renaming a stage changes the trained weights.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import torch

from worldmodel_env.dynamics import Dynamics, Sizes
from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.model import ModelCard, PolicyHead, Trajectories, WorldModel
from worldmodel_env.perception import Perception
from worldmodel_env.redaction import redact_paths
from worldmodel_env.spaces import NO_ACTIONS
from worldmodel_env.training import distributed
from worldmodel_env.training.class_hash import compute_class_hash
from worldmodel_env.training.dynamics_check import check_dynamics_class
from worldmodel_env.training.encoding import encode_episodes, normalize_columns, track_slots
from worldmodel_env.training.episode_statistics import compute_reward_normalization, update_card_statistics
from worldmodel_env.training.optimization import fork_seeded_rng
from worldmodel_env.training.policy.training import train_actor, train_exploration_policy, train_goal_policy
from worldmodel_env.training.presets import Preset
from worldmodel_env.training.stage_cache import StageCache, Tensors
from worldmodel_env.training.stages.behavior_cloning import train_cloned_policy
from worldmodel_env.training.stages.dynamics import train_dynamics
from worldmodel_env.training.stages.object_types import find_rigid_objects
from worldmodel_env.training.stages.ood import train_ood_classifier
from worldmodel_env.training.stages.outcome import train_outcome
from worldmodel_env.training.stages.perception import train_perception
from worldmodel_env.training.stages.tracker import train_tracker
from worldmodel_env.training.stages.uncertainty import train_uncertainty
from worldmodel_env.worlds import EVALUATION_SEED


class Trainer:
    """Trains a world model. Call `train_iteration` after each `add_episodes`, and `finalize_model` at the end.

    The constructor trains perception, the tracker and the cloned policy. They stay frozen afterward, so that
    observations keep their meaning across iterations.

    Args:
        episodes: The initial training episodes.
        preset: The architecture and the settings of every stage.
        stage_cache: Seeds the stages and stores their results.
        device: The device to train on.
        dynamics_class: A custom class that replaces the preset's dynamics architecture.

    Attributes:
        model: The model, which the stages update in place.
        trajectories: All training episodes so far, encoded.

    Raises:
        UserError: An episode has an evaluation seed, the episodes come from different envs, or
            `dynamics_class.step` returns an invalid result.
    """

    def __init__(
        self,
        episodes: Episodes,
        preset: Preset,
        stage_cache: StageCache,
        device: torch.device,
        dynamics_class: type[Dynamics] | None = None,
    ) -> None:
        self.preset = preset.shard_batches(distributed.get_world_size())
        self.stage_cache = stage_cache
        self.dynamics_hash = None if dynamics_class is None else compute_class_hash(dynamics_class)
        _check_training_seeds(episodes)
        card = self._create_card(episodes, dynamics_class)
        if dynamics_class is not None:
            check_dynamics_class(dynamics_class, _list_candidate_sizes(card), device)

        perception = self._load_or_train_perception(episodes, card.frame_size, device)
        columns = self._load_or_encode_episodes(perception, episodes)
        card = replace(card, architecture=replace(card.architecture, perception=perception.settings))
        if dynamics_class is not None:
            check_dynamics_class(dynamics_class, [card.sizes], device)
        with fork_seeded_rng(stage_cache.seed):
            self.model = WorldModel(card, dynamics_class).requires_grad_(False)
        self.model.encoder.perception = perception
        self.model.encoder.calibrate(columns["slots"], columns["proprio"])
        self.model.reward_mean, self.model.reward_scale = compute_reward_normalization(columns)
        self._update_statistics(columns)
        self.model.to(device)

        self.trajectories = normalize_columns(self.model, columns)
        if perception.settings.extractor.is_geometric and not perception.settings.uses_auxiliary_losses:
            self.model.encoder.is_rigid = find_rigid_objects(self.model, self.trajectories)
        if self.model.encoder.tracker is not None:
            self._run_stage("tracker", train_tracker, self.preset.tracker)
        self.trajectories = track_slots(self.model, self.trajectories)

        # Only the initial episodes are cloned, so the cloned policy is a pure imitation baseline.
        if card.source.actions is not None:
            self._run_stage("cloned", train_cloned_policy, self.preset.behavior_cloning)
        self.model.actor.load_state_dict(self.model.cloned_policy.state_dict())

    def add_episodes(self, episodes: Episodes) -> None:
        """Add episodes of the same env to the training data, each repeated `preset.round_weight` times."""
        columns = self._load_or_encode_episodes(self.model.encoder.perception, episodes)
        self._update_statistics(columns)
        new_trajectories = track_slots(self.model, normalize_columns(self.model, columns))
        copies = [new_trajectories] * self.preset.round_weight
        self.trajectories = Trajectories.concatenate([self.trajectories, *copies])

    def train_iteration(self, step_fraction: float = 1.0) -> None:
        """Continue training the dynamics, the heads and the actor on all episodes so far.

        Args:
            step_fraction: Multiplies the preset's number of steps in each of these stages.
        """
        preset = self.preset.scale_steps(step_fraction)
        card = self.model.card
        if card.has_rewards or card.can_terminate or card.has_success:
            self._run_stage("outcome", train_outcome, preset.outcome)
        self._run_stage("dynamics", train_dynamics, preset.dynamics)
        self._run_stage("doubt", train_uncertainty, preset.uncertainty)
        if card.has_rewards and card.source.actions is not None:
            if self.model.uncertainty.ood_classifier is not None:
                self._run_stage("strangeness", train_ood_classifier, preset.ood)
            self._run_stage("actor", train_actor, preset.actor)
        self._run_stage("starts", _fill_initial_states, None)

    def train_exploration_policy(self) -> PolicyHead:
        """Train and return a new policy for recording one round of real episodes. It is not part of the model."""
        settings = self.preset.exploration_policy
        weights = self.stage_cache.load_or_compute(
            "explorer",
            settings,
            lambda: train_exploration_policy(self.model, self.trajectories, settings).state_dict(),
        )
        with fork_seeded_rng(0):  # Initialization must not advance the caller's generator.
            policy = self.model.actor.create_untrained()
        policy.load_state_dict(weights)
        return policy

    def finalize_model(self, command: str) -> WorldModel:
        """Train the goal-conditioned policy and return the model in evaluation mode.

        Args:
            command: The command line that reproduces the model, for its metadata.
        """
        if self.model.card.source.actions is not None:
            self._run_stage("seeker", train_goal_policy, self.preset.goal_policy)
        self.model.card = replace(self.model.card, command=command)
        return self.model.eval()

    def _run_stage[Settings](
        self, name: str, train: Callable[[WorldModel, Trajectories, Settings], object], settings: Settings
    ) -> None:
        # Each of these stages stores all the model's weights, so an edited dynamics class invalidates every one.
        key = (settings, self.model.card, self.dynamics_hash)
        self.stage_cache.load_or_train(name, key, self.model, lambda: train(self.model, self.trajectories, settings))

    def _create_card(self, episodes: Episodes, dynamics_class: type[Dynamics] | None) -> ModelCard:
        source = episodes.get_common_source()
        header = episodes.read_header(0)
        proprio = episodes[0].proprio if self.preset.architecture.uses_proprio else None
        return ModelCard(
            architecture=self.preset.architecture,
            source=replace(source, env_id=redact_paths(source.env_id), env_kwargs=redact_paths(source.env_kwargs)),
            actions=source.actions or NO_ACTIONS,
            has_rewards=header.has_rewards,
            frame_size=header.frame_shape[0],
            proprio_size=0 if proprio is None else proprio.shape[1],
            custom_dynamics=None if dynamics_class is None else dynamics_class.__qualname__,
        )

    def _load_or_train_perception(self, episodes: Episodes, frame_size: int, device: torch.device) -> Perception:
        settings = self.preset.architecture.perception
        training_settings = self.preset.perception
        weights = self.stage_cache.load_or_compute(
            "perception",
            (settings, training_settings, _compute_dataset_digest(episodes)),
            lambda: train_perception(episodes, settings, training_settings, device).state_dict(),
        )
        if settings.extractor.has_prototypes:
            settings = settings.with_prototypes(weights["extractor.prototypes"])
        with fork_seeded_rng(0):  # Initialization must not advance the caller's generator.
            perception = Perception(settings, frame_size)
        perception.load_state_dict(weights)
        return perception.requires_grad_(False).to(device)

    def _load_or_encode_episodes(self, perception: Perception, episodes: Episodes) -> Tensors:
        # The episode hashes depend on the seeds, which the digest omits.
        seeds = [header.seed for header in episodes.read_headers()]
        key = (_compute_dataset_digest(episodes), seeds)
        columns = self.stage_cache.load_or_compute("slots", key, lambda: encode_episodes(perception, episodes))
        if not self.preset.architecture.uses_proprio:
            columns["proprio"] = columns["proprio"][:, :0]
        return columns

    def _update_statistics(self, columns: Tensors) -> None:
        self.model.training_episodes.add_hashes(columns["hashes"])
        self.model.card = update_card_statistics(self.model.card, columns)


def _check_training_seeds(episodes: Episodes) -> None:
    for path, header in zip(episodes.paths, episodes.read_headers(), strict=True):
        if header.seed is not None and header.seed >= EVALUATION_SEED:
            raise UserError(
                f"{path} has seed {header.seed}, but seeds from {EVALUATION_SEED} up are reserved for evaluation. "
                "Collect with a lower --seed."
            )


def _list_candidate_sizes(card: ModelCard) -> list[Sizes]:
    """List the sizes that the model can have, since perception training drops the object slots that it does not use."""
    return [replace(card.sizes, slots=card.sizes.slots - num_dropped) for num_dropped in range(card.num_objects)]


def _compute_dataset_digest(episodes: Episodes) -> str:
    episode_digests = [header.digest for header in episodes.read_headers()]
    return hashlib.sha256("".join(episode_digests).encode()).hexdigest()


def _fill_initial_states(model: WorldModel, trajectories: Trajectories, _settings: None) -> None:
    model.initial_states.fill(trajectories)
