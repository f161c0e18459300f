"""Stable-Baselines3 agents that `learn` trains in imagination."""

from unittest import mock

import gymnasium
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC

import worldmodel
import worldmodel_env
from worldmodel.pipelines import learn

CORRIDOR_OPTIONS = {"env": "Corridor-v0", "first_episode": 900_000, "workers": 1}


@pytest.mark.parametrize(("algo", "algorithm_class", "num_steps"), [("ppo", PPO, 150_000), ("dqn", DQN, 50_000)])
def test_agent_trained_in_imagination_solves_real_corridor(corridor_model, tmp_path, algo, algorithm_class, num_steps):
    result = worldmodel.learn(corridor_model, tmp_path / "agent", algo, num_steps, episodes=10, **CORRIDOR_OPTIONS)
    assert result["mean_return"] >= 19
    assert result["baselines"]["random"]["mean_return"] < 16
    assert algorithm_class.load(result["out"]).num_timesteps == result["steps"]


def test_saved_agent_loads_in_real_env_and_rejects_other_perception(tmp_path):
    result = worldmodel.learn(
        "causalworld-push",
        tmp_path / "agent",
        algo="sac",
        steps=12_000,
        extractor="slots",
        episodes=1,
        first_episode=900_000,
        baselines=False,
        workers=1,
    )
    with gymnasium.make("Real-CausalWorldPush-v0") as real_env:
        agent = SAC.load(result["out"], env=real_env)
        observation, _ = real_env.reset(seed=0)
        action, _ = agent.predict(observation)
        assert action in real_env.action_space

    other_model = worldmodel_env.load("causalworld-push")
    other_model.encoder.slot_normalizer.mean += 0.01
    with pytest.raises(ValueError, match=f"perception {result['fingerprint']}.*perception {other_model.fingerprint}"):
        SAC.load(result["out"], env=gymnasium.make("Imagined-v0", model=other_model))


def test_interrupted_run_resumes_from_saved_weights(corridor_model, tmp_path):
    # Two PPO rollouts, because the learning rate has decayed to zero at the last update.
    num_steps = 16_384

    def run_learn():
        return worldmodel.learn(corridor_model, tmp_path / "agent", steps=num_steps, episodes=1, **CORRIDOR_OPTIONS)

    # The interruption comes right after training, when the trained policy is passed on for evaluation.
    with (
        mock.patch.object(learn, "create_sb3_agent", side_effect=KeyboardInterrupt) as create_sb3_agent,
        pytest.raises(KeyboardInterrupt),
    ):
        run_learn()
    _, trained_policy = create_sb3_agent.call_args.args

    with mock.patch.object(PPO, "train", side_effect=AssertionError("training was repeated")):
        result = run_learn()
    assert result["steps"] == num_steps
    restored_policy = PPO.load(result["out"], device="cpu").policy
    torch.testing.assert_close(restored_policy.state_dict(), trained_policy.state_dict(), rtol=0, atol=0)
    # The biases are initialized to zero, so these weights are the result of training.
    assert restored_policy.value_net.bias.item() != 0
