"""The example programs, current and released, and the code in the README and the tutorial."""

import re

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO

from support.commands import PROJECT_DIRECTORY, run_json_command, run_python
from support.format1 import read_released_file
from worldmodel_env.sb3 import own_actions

EXAMPLE_ARGUMENTS = {"train_ppo": [8192]}
EXPECTED_OUTPUTS = {
    "collect": "frames (33, 112, 112, 3)",
    "step_env": "slots (1024, 7, 16)",
    "plan": "Success: True",
    "reach": "Success: True",
    "lift": "Success: True",
    "what_if": "The block, set down elsewhere, moves",
    "doom": "The game is over",
    "train_ppo": "Mean real return",
}
TUTORIAL_OPTIONS = {
    "fit": "--preset tiny --episodes 4 --rounds 0 --steps 5",
    "plan": "--episodes 2",
    "learn": "--steps 8192 --episodes 2",
}


def parse_numbers(pattern, output):
    return [float(match) for match in re.findall(pattern, output)]


def check_what_if_output(output):
    pushed_distance, displaced_distance = parse_numbers(r"moves (\d+) pixels", output)
    assert pushed_distance > 10
    assert displaced_distance < pushed_distance / 2


def check_doom_output(output):
    imagined_score, real_score = parse_numbers(r"(?:score|return) of (-?\d+)", output)
    assert imagined_score >= 5
    assert real_score >= 5


def check_train_ppo_output(output):
    # The pattern rejects nan, and the reward is minus a distance.
    (mean_return,) = parse_numbers(r"Mean real return.*: (-?\d+\.\d+)", output)
    assert mean_return < 0


OUTPUT_CHECKS = {"what_if": check_what_if_output, "doom": check_doom_output, "train_ppo": check_train_ppo_output}


def read_example(name, version):
    path = f"examples/{name}.py"
    if version == "current":
        return (PROJECT_DIRECTORY / path).read_bytes()
    return read_released_file(path)


def read_first_code_block(path, language):
    text = (PROJECT_DIRECTORY / path).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def compute_real_return(env, agent, seed):
    action_spec = env.get_wrapper_attr("model").card.actions
    observation, _ = env.reset(seed=seed)
    episode_return = 0.0
    done = False
    while not done:
        action, _ = agent.predict(observation, deterministic=True)
        observation, reward, terminated, truncated, _ = env.step(own_actions(action_spec, action))
        episode_return += reward
        done = terminated or truncated
    return episode_return


def test_every_example_has_an_expected_output():
    assert {path.stem for path in PROJECT_DIRECTORY.glob("examples/*.py")} == set(EXPECTED_OUTPUTS)


@pytest.mark.parametrize("version", ["current", "released"])
@pytest.mark.parametrize("name", EXPECTED_OUTPUTS)
def test_example_prints_expected_result(tmp_path, name, version):
    script_path = tmp_path / "example.py"
    script_path.write_bytes(read_example(name, version))
    process = run_python(script_path, *EXAMPLE_ARGUMENTS.get(name, []), cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert EXPECTED_OUTPUTS[name] in process.stdout
    if name in OUTPUT_CHECKS:
        OUTPUT_CHECKS[name](process.stdout)


def test_readme_code_runs(tmp_path):
    code = re.sub(r"learn\(\S+", "learn(1)", read_first_code_block("README.md", "python"))
    process = run_python("-c", f"{code}print(action in real.action_space)", cwd=tmp_path)
    assert process.stdout.endswith("True\n"), process.stderr


def test_tutorial_runs_and_reports_real_return_of_saved_agent(tmp_path):
    results = {}
    for line in read_first_code_block("docs/your-own.md", "sh").splitlines():
        command_line = line.removeprefix("worldmodel ")
        name = command_line.split()[0]
        results[name] = run_json_command(f"{command_line} {TUTORIAL_OPTIONS[name]} --workers 1", tmp_path)

    agent = PPO.load(tmp_path / results["learn"]["out"], device="cpu")
    with gymnasium.make("Real-v0", model=tmp_path / results["fit"]["out"], env="Pendulum-v1") as env:
        returns = [compute_real_return(env, agent, seed) for seed in (1_000_000, 1_000_001)]
    assert results["learn"]["mean_return"] == pytest.approx(np.mean(returns), rel=1e-4)

    code = read_first_code_block("docs/your-own.md", "python")
    program = f"import gymnasium, collectors\n{code}print(real.reset()[0] in imagined.observation_space)"
    process = run_python("-c", program, cwd=tmp_path)
    assert process.stdout.endswith("True\n"), process.stderr
