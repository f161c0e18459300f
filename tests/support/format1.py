"""Outputs of format-1 models, computed only through interfaces that the docs of commit 90e5cc7 show.

The fixture generator runs this module against that commit, and the tests run it against the current code.
"""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel_env
from planners import MPC, Unchanged

RELEASE_COMMIT = "90e5cc7"
REPOSITORY_DIRECTORY = Path(__file__).parents[2]
FIXTURE_DIRECTORY = REPOSITORY_DIRECTORY / "tests" / "fixtures" / "format1"
SHIPPED_FINGERPRINTS = {
    "causalworld-push": "690a530952d9706b",
    "causalworld-reach": "baba1a2731ba8581",
    "robosuite-lift": "f963e14e86304ea7",
    "vizdoom-defend-line": "c561e0f7ff3d16a9",
}
AGENT_NAMES = ("slot-extractor", "flat")
HORIZON = 3
NUM_PLANS = 4


class Drift(worldmodel_env.Dynamics):
    """The user-defined dynamics from the released docs."""

    def __init__(self, sizes):
        super().__init__(sizes)
        self.push = torch.nn.Linear(sizes.action, sizes.slots * sizes.dim)

    def step(self, slots, action, memory):
        return slots + self.push(action).view_as(slots), memory


class CostRecorder:
    """An optimizer that records the costs of fixed plans and returns the initial plan."""

    def minimise(self, cost, start, generator):
        shape = (len(start), NUM_PLANS, *start.shape[1:])
        plans = np.sin(np.arange(np.prod(shape))).reshape(shape)
        self.costs = cost(torch.tensor(0.7 * plans, dtype=torch.float32))
        return start


@dataclass(frozen=True)
class StoredModel:
    """A format-1 model directory. Capabilities come from its JSON, which does not depend on the code under test."""

    directory: Path
    converted_directory: Path | None = None
    """If given, `load` reads this copy of the model, which may be in a later format."""

    @property
    def metadata(self):
        return json.loads((self.directory / "model.json").read_text())["card"]

    @property
    def has_actions(self):
        return self.metadata["source"]["actions"] is not None

    @property
    def has_rewards(self):
        return self.metadata["has_rewards"]

    @property
    def has_object_positions(self):
        perception = self.metadata["architecture"]["perception"]
        return perception["extractor"]["geometric"] and not perception["shaped"]

    def load(self):
        """Return a new instance.

        A recurrent extractor samples its initial slots from a generator that is seeded at load, so its outputs are
        reproducible only on a new instance. No function below encodes frames twice with one instance.
        """
        dynamics = None if self.metadata["own_dynamics"] is None else Drift
        return worldmodel_env.load(self.converted_directory or self.directory, dynamics=dynamics)


def read_released_file(path):
    """Return the bytes at a repository-relative `path` in RELEASE_COMMIT. Skip the test if the clone lacks it."""
    if subprocess.run(["git", "cat-file", "-e", RELEASE_COMMIT], cwd=REPOSITORY_DIRECTORY).returncode != 0:
        pytest.skip(f"Requires a git clone that contains commit {RELEASE_COMMIT}.")
    return subprocess.check_output(["git", "show", f"{RELEASE_COMMIT}:{path}"], cwd=REPOSITORY_DIRECTORY)


def extract_shipped_model(name, output_directory):
    """Write the model `name` of RELEASE_COMMIT to `output_directory / name`, and return it as a StoredModel."""
    model_directory = output_directory / name
    model_directory.mkdir()
    for file_name in ("model.json", "weights.safetensors"):
        (model_directory / file_name).write_bytes(read_released_file(f"worldmodel_env/pretrained/{name}/{file_name}"))
    return StoredModel(model_directory)


def read_arrays(path, group):
    """Return the arrays that the npz file at `path` stores as `group/key`, by key."""
    prefix = f"{group}/"
    with np.load(path) as archive:
        return {key.removeprefix(prefix): archive[key] for key in archive if key.startswith(prefix)}


def compute_model_outputs(stored_model, inputs):
    """Return the results of the WorldModel methods, by name."""
    model = stored_model.load()
    actions = inputs["actions"] if stored_model.has_actions else None
    state = model.start(inputs["frames"], actions, inputs.get("proprio"))
    future = model.rollout(state, inputs["rollout_actions"] if stored_model.has_actions else HORIZON)
    outputs = {name: getattr(future, name) for name in ("slots", "reward", "terminated", "success", "doubt")}
    outputs["images"] = model.decode(future.slots[:, -1])
    outputs["fingerprint"] = model.fingerprint
    outputs["movable"] = model.movable
    if stored_model.has_rewards:
        plans = torch.from_numpy(inputs["plans"])
        observations = np.repeat(inputs["observations"][0][:, None], NUM_PLANS, axis=1)
        outputs["costs"] = model.get_cost({"observation": torch.from_numpy(observations)}, plans)
    return outputs


def compute_env_outputs(stored_model, inputs):
    """Return the trajectories of seeded imagined envs, by name. Each array has one row per env configuration."""
    model = stored_model.load()
    rows = defaultdict(list)
    for seed, (penalty, starts) in enumerate([(1.0, "first"), (1.0, "any"), (0.0, "first"), (0.0, "any")]):
        options = {"doubt_penalty": penalty, "starts": starts, "horizon": HORIZON, "render_mode": "rgb_array"}
        with gymnasium.make("Imagined-v0", model=model, disable_env_checker=True, **options) as env:
            for name, values in record_trajectory(env, seed, inputs["env_actions"]).items():
                rows[name].append(values)
            if stored_model.has_object_positions:
                rows["object_positions"].append(env.unwrapped.places)
            if starts == "any":
                rows["images"].append(env.render())
    return rows


def record_trajectory(env, seed, actions):
    """Step `env` through `actions`, with a reset after each episode, and return one list per signal."""
    trajectory = defaultdict(list)
    observation, _ = env.reset(seed=seed)
    trajectory["initial_observation"].append(observation)
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(action)
        signals = {"observation": observation, "reward": reward, "terminated": terminated}
        # Gymnasium allows either value of `truncated` in a step that terminates.
        signals["truncated"] = truncated and not terminated
        signals |= {key: info[key] for key in ("task_reward", "doubt", "is_success") if key in info}
        for name, value in signals.items():
            trajectory[name].append(value)
        if terminated or truncated:
            env.reset()
    return trajectory


def compute_planner_outputs(stored_model, inputs):
    """Return the actions of each MPC prior and the plan costs under each default objective, by name."""
    observations = inputs["observations"]
    goal_image = inputs["frames"][0, 0]
    recorder = CostRecorder()
    model = stored_model.load()
    search_agent = MPC(model, recorder, horizon=HORIZON)
    goal_agent = MPC(stored_model.load(), Unchanged())
    goal_agent.reset(goal=goal_image)
    # The default objective requires rewards, even if the optimizer never evaluates it.
    cloned_agent = MPC(model, Unchanged(), objective=lambda future: future.doubt[:, 0], prior="cloned")
    outputs = {
        "goal_actions": [goal_agent.act(batch) for batch in observations],
        "cloned_actions": [cloned_agent.act(batch) for batch in observations],
    }
    if stored_model.has_rewards:
        actor_agent = MPC(model, Unchanged(), prior="actor")
        outputs["actor_actions"] = [actor_agent.act(batch) for batch in observations]
        for batch in observations:
            search_agent.act(batch)
        outputs["reward_costs"] = recorder.costs
    search_agent.reset(goal=goal_image)
    search_agent.act(observations[0])
    outputs["goal_costs"] = recorder.costs
    return outputs


def compute_outputs(stored_model, inputs):
    """Return every output of `stored_model` as an array, by `interface/name`.

    Args:
        stored_model: A StoredModel.
        inputs: Arrays by name. `frames` is uint8 (batch, time, size, size, 3), with `actions` between the frames and
            optional `proprio`. `rollout_actions` is (batch, HORIZON, *action), `env_actions` is (steps, *action),
            `observations` is (steps, envs, slots, 2 * dim), and `plans` is (envs, NUM_PLANS, HORIZON, action_size).
    """
    groups = {"model": compute_model_outputs(stored_model, inputs), "env": compute_env_outputs(stored_model, inputs)}
    if stored_model.has_actions:
        groups["planner"] = compute_planner_outputs(stored_model, inputs)
    outputs = {}
    for group, values in groups.items():
        outputs |= {f"{group}/{name}": np.asarray(value) for name, value in values.items()}
    return outputs
