"""Model-predictive control: optimize a plan in imagination, execute its first step, and replan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from planners.goal_images import broadcast_goal, encode_goal, merge_goals
from planners.objectives import GoalDistance, Match, Objective, Reward
from planners.optimizer import Optimizer
from planners.registry import resolve_optimizer
from planners.residual_policy import Prior, ResidualPolicy
from worldmodel_env.checkpoints import load
from worldmodel_env.errors import UserError
from worldmodel_env.inference import get_backend
from worldmodel_env.model import Future, Goal, State, WorldModel
from worldmodel_env.validation import check_positive_integer

MAX_ENVS_PER_SEARCH = 16
MAX_ROLLOUTS_PER_BATCH = 2048
"""With MAX_ENVS_PER_SEARCH, this makes the memory use independent of the number of envs and samples."""


@dataclass
class _Decision:
    """The result of the latest call to `MPC.act`, with one row per env."""

    state: State
    plans: Tensor
    """Corrections to the prior, shape (num_envs, horizon, action_size)."""
    actions: Tensor
    """The encoded actions that were returned, shape (num_envs, action_size)."""
    is_reset: Tensor
    """Whether each env has been reset since, shape (num_envs,)."""


class MPC:
    """A model-predictive control agent for a Real-* or Imagined-* env, or for a vector of them.

    A plan is a sequence of corrections to a prior policy, which reacts to each imagined state.

    Args:
        model: A model, or anything else that `worldmodel_env.load` accepts.
        optimizer: The default is `CEM()`, or `CategoricalCEM()` for discrete actions.
        objective: The default is `Reward`, or `GoalDistance` after `reset` is given a goal.
        horizon: Number of steps in a plan.
        prior: "actor" (the goal-conditioned policy if there is a goal), "cloned" (the behavior-cloned
            policy) or "none".
        warm_start: Factor in [0, 1] on the remainder of the previous plan, which initializes the search.
        seed: Seed of the optimizer's random samples.
    """

    def __init__(
        self,
        model: str | Path | WorldModel,
        optimizer: Optimizer | None = None,
        objective: Objective | None = None,
        horizon: int = 5,
        prior: Prior = "actor",
        warm_start: float = 0.5,
        seed: int = 0,
    ) -> None:
        check_positive_integer("horizon", horizon)
        if not 0 <= warm_start <= 1:
            raise UserError(f"warm_start must be in [0, 1], got {warm_start}.")
        if prior not in get_args(Prior):
            raise UserError(f"prior must be one of {get_args(Prior)}, got {prior!r}.")
        self.model = load(model)
        self.model.card.require_signal("actions", "Planning")
        self.optimizer = resolve_optimizer(optimizer, self.model.card.actions)
        self.objective = objective
        self.horizon = horizon
        self.prior = prior
        self.warm_start = warm_start
        self.generator = torch.Generator().manual_seed(seed)
        self._backend = get_backend(self.model)
        self._goal: Goal | None = None
        self._match: Match = "index"
        self._decision: _Decision | None = None

    def reset(
        self, goal: Any = None, mask: Any = None, objects: Sequence[int] | None = None, match: Match | None = None
    ) -> None:
        """Start a new episode in every env, or in those that `mask` selects.

        Args:
            goal: A uint8 goal image of shape (height, width, 3), or one for each env.
            mask: Boolean, shape (num_envs,). The other envs keep their goals, as do these if `goal` is None.
            objects: Indices of the slots that should reach their positions in `goal`. The default is `model.movable`.
            match: Pair slots by "index" (the default), or by the optimal one-to-one "assignment". It applies to
                every env, so a masked reset keeps the current value.
        """
        if match is not None and match not in get_args(Match):
            raise UserError(f"match must be one of {get_args(Match)}, got {match!r}.")
        if goal is None and objects is not None:
            raise UserError(f"objects={objects} selects slots of a goal image, but goal is None. Pass goal= too.")
        if goal is not None and self.objective is not None and self.prior != "actor":
            raise UserError(
                f"goal has no effect with a custom objective and prior={self.prior!r}. Omit goal or objective."
            )
        new_goal = None if goal is None else encode_goal(self.model, np.asarray(goal), objects)
        if mask is None:
            self._decision = None
            self._goal = new_goal
            self._match = match or "index"
        else:
            self._reset_masked(torch.as_tensor(np.array(mask), device=self.model.device), new_goal, match)

    @torch.no_grad()
    def act(self, observation: Any, previous_action: Any = None) -> np.ndarray:
        """Plan, and return the first action of the best plan.

        Args:
            observation: Shape (slots, 2 * dim), or (num_envs, slots, 2 * dim).
            previous_action: The action that the env executed in the last step, if it is not the one that
                this method returned.

        Returns:
            An action in the env's units, or one for each env.
        """
        observations = self._validate_observation(observation)
        batch_shape = observations.shape[:-2]
        num_envs = batch_shape.numel()
        codec = self.model.action_codec
        executed_actions = None
        if previous_action is not None:
            executed_actions = codec(previous_action, batch_shape).view(num_envs, -1)
        if self._goal is None and (self.objective is None or self.prior == "actor"):
            self.model.card.require_signal(
                "rewards", "Planning with the reward objective or the actor, without a goal,"
            )
        self._update_backend()

        state = self._infer_state(observations.view(num_envs, *observations.shape[-2:]), executed_actions)
        initial_plans = self._create_initial_plans(num_envs)
        chunks = [slice(first, first + MAX_ENVS_PER_SEARCH) for first in range(0, num_envs, MAX_ENVS_PER_SEARCH)]
        plans = torch.cat(
            [
                self._optimize_plans(state[rows], initial_plans[rows], self._create_policy(num_envs, rows))
                for rows in chunks
            ]
        )
        actions = self._create_policy(num_envs).select_action(state, plans[:, 0])
        is_reset = torch.zeros(num_envs, dtype=torch.bool, device=self.model.device)
        self._decision = _Decision(state, plans, actions, is_reset)
        # Indexing with () turns a 0-d array into the scalar that a Discrete space expects.
        return codec.decode(actions.view(*batch_shape, -1)).cpu().numpy()[()]

    @torch.no_grad()
    def imagined(self) -> Future:
        """Return the predicted rollout of the latest plan, with one row per env."""
        if self._decision is None:
            raise RuntimeError("There is no plan yet. Call act() first.")
        self._update_backend()
        state = self._decision.state
        return self._create_policy(len(state)).rollout(state, self._decision.plans, self._backend.step)

    def _reset_masked(self, mask: Tensor, goal: Goal | None, match: Match | None) -> None:
        num_envs = mask.numel() if self._decision is None else len(self._decision.state)
        if mask.dtype != torch.bool or mask.shape != (num_envs,):
            raise UserError(f"mask must be boolean of shape ({num_envs},), got {mask.dtype} {tuple(mask.shape)}.")
        if not mask.all():
            if match not in (None, self._match):
                raise UserError(
                    f"match={match!r} cannot apply to the masked envs alone, since the others use {self._match!r}. "
                    f"Set it for all envs: reset(goal=images, match={match!r})."
                )
            if goal is not None and self._goal is None:
                raise UserError("The envs outside mask have no goal. Set all goals first: reset(goal=images).")
        if goal is not None:
            self._goal = merge_goals(mask, goal, self._goal or goal)
        self._match = match or self._match
        if self._decision is not None:
            self._decision.is_reset = self._decision.is_reset | mask

    def _validate_observation(self, observation: Any) -> Tensor:
        observations = torch.as_tensor(np.array(observation), dtype=torch.float32, device=self.model.device)
        expected_shape = self.model.card.observation_shape
        remedy = "Pass the observations of a Real-* or Imagined-* env of this model."
        if observations.ndim > 3 or observations.shape[-2:] != expected_shape:
            raise UserError(
                f"observation must have shape {expected_shape}, with an optional batch axis, "
                f"got shape {tuple(observations.shape)}. {remedy}"
            )
        if not observations.isfinite().all():
            raise UserError(f"observation holds NaN or infinity. {remedy}")
        return observations

    def _update_backend(self) -> None:
        backend = get_backend(self.model)
        if backend is not self._backend and self._decision is not None:
            # The memory was computed by the old weights, and may have another architecture's shape.
            state = self._decision.state
            self._decision.state = self.model.infer_state_from_observation(state.observation, state.action)
        self._backend = backend

    def _infer_state(self, observations: Tensor, executed_actions: Tensor | None) -> State:
        """Combine `observations` with the memory of the previous steps, except in the envs that were reset."""
        slots, _ = observations.chunk(2, -1)
        initial_state = self.model.create_initial_state(slots).replace_observation(observations)
        previous = self._decision
        if previous is None:
            return initial_state
        if len(observations) != len(previous.state):
            raise UserError(
                f"The batch size changed from {len(previous.state)} to {len(observations)} observations. "
                "Call reset() first."
            )
        actions = previous.actions if executed_actions is None else executed_actions
        state = self.model.step_dynamics(previous.state, actions).replace_observation(observations)
        reset_indices = previous.is_reset.nonzero()[:, 0]
        return state.index_copy(reset_indices, initial_state[reset_indices])

    def _create_initial_plans(self, num_envs: int) -> Tensor:
        """Shift the previous plans by one step, to shape (num_envs, horizon, action_size)."""
        action_spec = self.model.card.actions
        previous = self._decision
        if previous is None or self.warm_start == 0:
            shape = (num_envs, self.horizon, action_spec.size)
            return torch.zeros(shape, dtype=torch.float32, device=self.model.device)
        shifted_plans = functional.pad(previous.plans[:, 1:], (0, 0, 0, 1))
        shifted_plans = shifted_plans.masked_fill(previous.is_reset[:, None, None], 0)
        # One-hot corrections cannot be scaled.
        return shifted_plans if action_spec.is_discrete else self.warm_start * shifted_plans

    def _create_policy(self, num_envs: int, rows: slice = slice(None)) -> ResidualPolicy:
        """Return the policy of the envs that `rows` selects out of `num_envs`."""
        if self._goal is None:
            return ResidualPolicy(self.model, self.prior, None)
        goal = broadcast_goal(self._goal, num_envs)
        goal_distance = GoalDistance(self.model, Goal(goal.slots[rows], goal.mask[rows]), self._match)
        return ResidualPolicy(self.model, self.prior, goal_distance)

    def _optimize_plans(self, state: State, initial_plans: Tensor, policy: ResidualPolicy) -> Tensor:
        """Run the optimizer from `initial_plans`, shape (num_envs, horizon, action_size)."""
        num_envs, horizon, action_size = initial_plans.shape
        objective = self.objective or policy.goal_distance or Reward(self.model)
        correction_weight = self._get_correction_weight()

        def compute_chunk_costs(plans: Tensor) -> Tensor:
            num_samples = plans.shape[1]
            flat_plans = plans.reshape(num_envs * num_samples, horizon, action_size)
            # The inference backend is not differentiable.
            step = self.model.step if plans.requires_grad else self._backend.step
            future = policy.rollout(state.repeat_interleave(num_samples), flat_plans, step)
            costs = objective(future) + correction_weight * flat_plans.square().sum((1, 2))
            return costs.view(num_envs, num_samples)

        def compute_costs(plans: Tensor) -> Tensor:
            chunks = plans.split(MAX_ROLLOUTS_PER_BATCH // num_envs, 1)
            return torch.cat([compute_chunk_costs(chunk) for chunk in chunks], 1)

        # The optimizer treats each component of a MultiDiscrete action as a separate one-hot step.
        step_size = self.model.action_codec.max_choices or action_size
        start = initial_plans.reshape(num_envs, -1, step_size)
        return self.optimizer.minimise(compute_costs, start, self.generator).reshape(initial_plans.shape)

    def _get_correction_weight(self) -> Tensor | float:
        """Return the weight of the penalty on squared corrections, which limits the exploitation of model errors."""
        is_reward_objective = self.objective is None and self._goal is None
        if is_reward_objective and self.prior != "none":
            return self.model.card.architecture.caution * self.model.reward_scale
        return 0.0
