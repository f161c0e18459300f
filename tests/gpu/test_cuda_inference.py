"""Envs, encoders and planners give the same results on a GPU as on the CPU. No simulator is needed."""

import copy

import gymnasium
import numpy as np
import pytest
import torch

import worldmodel_env
from planners import CEM, ICEM, MPC, MPPI, Gradient
from support.cuda import assert_close_across_devices, requires_cuda
from support.rollouts import IMAGINED_PUSH
from worldmodel_env.worlds import PRETRAINED_WORLDS

pytestmark = requires_cuda


@pytest.mark.parametrize("world", PRETRAINED_WORLDS.values(), ids=PRETRAINED_WORLDS)
def test_vector_env_matches_cpu_and_returns_device_tensors(world):
    options = {"horizon": 3, "render_mode": "rgb_array"}
    cpu_envs = gymnasium.make_vec(world.imagined_id, 16, **options)
    gpu_envs = gymnasium.make_vec(world.imagined_id, 16, device="cuda", tensors=True, **options)
    cpu_envs.action_space.seed(0)
    assert_close_across_devices(gpu_envs.reset(seed=0)[0], torch.as_tensor(cpu_envs.reset(seed=0)[0]))
    for _ in range(6):
        actions = cpu_envs.action_space.sample()
        gpu_outputs = gpu_envs.step(torch.tensor(actions, device="cuda"))[:4]
        cpu_outputs = cpu_envs.step(actions)[:4]
        for actual, expected in zip(gpu_outputs, cpu_outputs, strict=True):
            assert actual.device.type == "cuda"
            assert_close_across_devices(actual, torch.tensor(expected), check_dtype=False)
    assert abs(np.float32(gpu_envs.render()) - cpu_envs.render()).mean() < 1


@pytest.mark.parametrize("name", PRETRAINED_WORLDS)
def test_encoder_matches_cpu(name):
    model = worldmodel_env.load(name)
    frames = model.decode(model.initial_states.slots[:5].float())[None]
    proprio = np.zeros((1, 5, model.card.proprio_size))
    cpu_slots, _ = model.encoder(frames, proprio)
    gpu_slots, _ = model.to("cuda").encoder(frames.numpy(), proprio)
    assert_close_across_devices(gpu_slots, cpu_slots)


@pytest.mark.parametrize("optimizer_class", [CEM, ICEM, MPPI, Gradient])
def test_planner_matches_cpu(model, optimizer_class):
    observations, _ = gymnasium.make_vec(IMAGINED_PUSH, 4).reset(seed=0)
    goal_image = model.decode(model.initial_states.slots[9].float()).numpy()
    agents = [MPC(worldmodel_env.load("causalworld-push", device), optimizer_class()) for device in ("cpu", "cuda")]
    for goal in (None, goal_image):
        for agent in agents:
            agent.reset(goal, match="assignment")
        for _ in range(2):
            cpu_actions, gpu_actions = (agent.act(observations) for agent in agents)
            assert np.median(abs(cpu_actions - gpu_actions)) < 0.02
            for agent in agents:
                agent.reset(mask=[True, False, False, False])


def test_env_can_be_copied_and_edited():
    env = gymnasium.make(IMAGINED_PUSH, device="cuda", render_mode="rgb_array").unwrapped
    action = np.ones(9, np.float32)
    env.reset(seed=0)
    env.step(action)
    copied_env = copy.deepcopy(env)
    edited_env = env.branch()
    edited_env.move(0, (30, 40))
    edited_env.remove(1)
    observation, *_ = env.step(action)
    np.testing.assert_allclose(copied_env.step(action)[0], observation, atol=1e-4)
    assert abs(edited_env.step(action)[0] - observation).max() > 0.5
    assert (edited_env.render() != env.render()).any()
