"""How many episodes `fit` records in each phase, and with which seeds."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from collectors.policies import Policy
from collectors.recording import record_episodes, record_steps
from collectors.workers import MakeEnv
from worldmodel.arguments import check_non_negative, check_positive
from worldmodel_env.episodes import Episodes
from worldmodel_env.errors import UserError
from worldmodel_env.training.distributed import run_on_rank_zero
from worldmodel_env.worlds import TUNING_SEED

DEFAULT_INITIAL_STEPS = 30_000
DEFAULT_ROUND_STEPS = 4800
MIN_STEPS_PER_EPISODE = 8
"""Bounds the number of episodes in a step budget. An env with shorter episodes records fewer steps."""


@dataclass(frozen=True)
class RecordingBudget:
    """The amount of data to record in one phase."""

    num_episodes: int | None
    """Exact number of episodes. If None, `num_steps` applies."""
    num_steps: int
    """Episodes are recorded until they contain this many steps."""

    @property
    def max_episodes(self) -> int:
        """Upper bound of the number of episodes."""
        return self.num_episodes or self.num_steps // MIN_STEPS_PER_EPISODE


class RecordingSchedule:
    """The initial recording and the rounds of `fit`. The constructor raises UserError for invalid arguments.

    Args:
        num_initial_episodes: Number of initial episodes, or None for DEFAULT_INITIAL_STEPS steps.
        num_rounds: Number of rounds.
        num_round_episodes: Number of episodes per round, or None for DEFAULT_ROUND_STEPS steps.
    """

    def __init__(self, num_initial_episodes: int | None, num_rounds: int, num_round_episodes: int | None) -> None:
        check_positive(episodes=num_initial_episodes, round_episodes=num_round_episodes)
        check_non_negative("rounds", num_rounds)
        self.num_rounds = num_rounds
        self.initial_budget = RecordingBudget(num_initial_episodes, DEFAULT_INITIAL_STEPS)
        self.round_budget = RecordingBudget(num_round_episodes, DEFAULT_ROUND_STEPS)
        self.max_episodes = self.initial_budget.max_episodes + num_rounds * self.round_budget.max_episodes
        if self.max_episodes >= TUNING_SEED:
            raise UserError(
                f"rounds is {num_rounds}, which gives up to {self.max_episodes} episodes in total. "
                f"Lower episodes, rounds or round_episodes, for a total below {TUNING_SEED}."
            )

    def allocate_seeds(self, run_seed: int) -> range:
        """Return a run's episode seeds: all below TUNING_SEED, and disjoint for consecutive values of `run_seed`."""
        first_seed = run_seed * self.max_episodes % (TUNING_SEED - self.max_episodes)
        return range(first_seed, first_seed + self.max_episodes)


class EpisodeRecorder:
    """Records the phases of `fit` into subdirectories, and uses each seed once. Only rank 0 runs the env.

    Args:
        make_env: Builds the real env.
        directory: The parent of the phases' directories.
        seeds: The episode seeds, in the order of use.
        num_workers: Number of processes. None means one per core.
    """

    def __init__(self, make_env: MakeEnv, directory: Path, seeds: range, num_workers: int | None) -> None:
        self.make_env = make_env
        self.directory = directory
        self.unused_seeds = seeds
        self.num_workers = num_workers

    def record_phase(self, name: str, policy: Policy, budget: RecordingBudget) -> Episodes:
        """Record the episodes of `budget` that the subdirectory `name` lacks, and return all of the phase's."""
        directory = self.directory / name
        seeds = self.unused_seeds[: budget.max_episodes]
        if budget.num_episodes is None:
            record = partial(record_steps, self.make_env, policy, seeds, budget.num_steps, directory, self.num_workers)
            seeds = seeds[: run_on_rank_zero(record)]
        else:
            run_on_rank_zero(partial(record_episodes, self.make_env, policy, seeds, directory, self.num_workers))
        self.unused_seeds = self.unused_seeds[len(seeds) :]
        return Episodes(directory, seeds)
