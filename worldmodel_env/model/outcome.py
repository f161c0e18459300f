"""The heads that predict the reward, termination and success of a step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from worldmodel_env.dynamics import Sizes
from worldmodel_env.networks import build_mlp

DISTANCE_EPSILON = 1e-3
INITIAL_DISTANCE_WEIGHT = -0.3
INITIAL_SUCCESS_GAIN = 10.0


class Outcome(NamedTuple):
    """The outputs of the outcome head, each of shape (...)."""

    reward: Tensor
    """Standardized with the mean and standard deviation of the recorded rewards."""
    terminated_logit: Tensor
    success_logit: Tensor


class OutcomeHead(nn.Module):
    """An MLP from an observation and actions to an `Outcome`.

    Args:
        sizes: The token and action sizes.
        width: Hidden width.
        num_actions: Number of consecutive actions in the input.
        distance_reward: If given, it predicts the reward in place of the MLP.
    """

    def __init__(self, sizes: Sizes, width: int, num_actions: int, distance_reward: DistanceRewardHead | None) -> None:
        super().__init__()
        input_size = 2 * sizes.slots * sizes.dim + num_actions * sizes.action
        self.layers = build_mlp(input_size, width, width, len(Outcome._fields))
        self.distance_reward = distance_reward

    def forward(self, observation: Tensor, actions: Tensor) -> Outcome:
        """Predict the outcome of a step.

        Args:
            observation: Shape (..., slots, 2 * dim).
            actions: Encoded and concatenated, shape (..., num_actions * action_size).
        """
        inputs = torch.cat([observation.flatten(-2), actions], -1)
        outcome = Outcome(*self.layers(inputs).unbind(-1))
        if self.distance_reward is None:
            return outcome
        reward = self.distance_reward(observation)
        success_logit = outcome.success_logit + self.distance_reward.success_gain * reward.detach()
        return Outcome(reward, outcome.terminated_logit, success_logit)

    def compute_group_lasso(self) -> Tensor:
        """Sum the L2 norms of each input's first-layer weights. As a loss, this removes irrelevant inputs."""
        first_layer_weight = next(self.layers.parameters())
        penalty = first_layer_weight.norm(dim=0).sum()
        if self.distance_reward is None:
            return penalty
        return penalty + self.distance_reward.hidden_weight.norm(dim=2).sum()


class DistanceRewardHead(nn.Module):
    """Predicts the reward as a weighted sum of distances between object and robot embeddings.

    An MLP over all slots can identify an episode by its layout, and overfits to its rewards. Here,
    each object has a separate two-layer MLP that reads only its slot.

    Args:
        num_objects: Number of object slots. The remaining tokens are the robot's proprioception.
        sizes: The token and action sizes.
        width: Hidden width of each object's MLP.
        embedding_dim: Dimension of the space in which distances are measured.
    """

    def __init__(self, num_objects: int, sizes: Sizes, width: int = 32, embedding_dim: int = 4) -> None:
        super().__init__()
        self.hidden_weight = nn.Parameter(torch.randn(num_objects, sizes.dim, width) * sizes.dim**-0.5)
        self.hidden_bias = nn.Parameter(torch.zeros(num_objects, 1, width))
        self.embedding_weight = nn.Parameter(torch.randn(num_objects, width, embedding_dim) * width**-0.5)
        num_proprio_tokens = sizes.slots - num_objects
        self.robot_projection = nn.Linear(num_proprio_tokens * sizes.dim, num_objects * embedding_dim)
        self.output_projection = nn.Linear(num_objects, 1)
        nn.init.constant_(self.output_projection.weight, INITIAL_DISTANCE_WEIGHT)
        # The coefficient of the reward in the success logit.
        self.success_gain = nn.Parameter(torch.tensor(INITIAL_SUCCESS_GAIN))

    def forward(self, observation: Tensor) -> Tensor:
        """Map observations, shape (..., slots, 2 * dim), to standardized rewards, shape (...)."""
        num_objects, slot_dim = self.hidden_weight.shape[:2]
        tokens = observation.flatten(0, -3)[..., :slot_dim]
        object_slots = tokens[:, :num_objects].transpose(0, 1)
        hidden = functional.silu(torch.baddbmm(self.hidden_bias, object_slots, self.hidden_weight))
        object_embeddings = (hidden @ self.embedding_weight).transpose(0, 1)
        proprio = tokens[:, num_objects:].flatten(1)
        robot_embeddings = self.robot_projection(proprio).unflatten(1, (num_objects, -1))
        squared_distances = (object_embeddings - robot_embeddings).square().sum(-1)
        distances = (squared_distances + DISTANCE_EPSILON).sqrt()
        return self.output_projection(distances).view(observation.shape[:-2])
