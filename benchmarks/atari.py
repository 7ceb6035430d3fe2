"""Train DQN's fast preset on Atari games, and score it over 30 whole games.

    python benchmarks/atari.py [GAME:SEED ...] [--steps N] [--out FOLDER]
    python benchmarks/atari.py --memory

--memory fills replay with a million 84x84 transitions of Pong, and reports the process's peak.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
GAMES = 30


def result_of(script: str, *arguments: object) -> dict:
    command = [sys.executable, str(ROOT / script), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def score(policy: Path, sticky: float) -> str:
    played = result_of("eval.py", policy, "--episodes", GAMES, "--sticky-actions", sticky)
    return f"{played['mean_return']:.1f} ± {played['std_return']:.1f}"


def random_score(env_id: str) -> float:
    import ale_py
    import gymnasium as gym

    gym.register_envs(ale_py)
    env, total = gym.make(env_id, repeat_action_probability=0.0, obs_type="ram"), 0.0
    random = np.random.default_rng(0)
    for _ in range(GAMES):
        env.reset()
        over = False
        while not over:
            _, reward, terminated, truncated, _ = env.step(random.integers(env.action_space.n))
            total, over = total + float(reward), terminated or truncated
    return total / GAMES


def measure_scores(runs: list[str], steps: int, out: Path) -> None:
    print("| game | seed | minutes | score | with sticky actions 0.25 | random play |")
    print("|---|---|---|---|---|---|")
    for game, _, seed in (run.partition(":") for run in runs):
        env_id, run = f"ALE/{game}-v5", out / f"{game}-{seed}"
        flags = ("--env", env_id, "--seed", seed or 0, "--steps", steps, "--out", run)
        trained = result_of("train.py", "dqn", *flags)
        scores = [score(run / "best_policy", sticky) for sticky in (0, 0.25)]
        cells = (game, seed, f"{trained['seconds'] / 60:.1f}", *scores)
        print(f"| {' | '.join(cells)} | {random_score(env_id):.1f} |", flush=True)


def measure_memory(out: Path) -> None:
    import keras

    import tfagents_lite as tfl

    size = 1_000_000
    settings = {"buffer_size": size, "learning_starts": size, "num_envs": 32, "eval_episodes": 0}
    # One frame a step and a tiny network fill it sooner, and leave replay's size as it is.
    network = keras.Sequential([keras.layers.MaxPooling2D(1, 12), keras.layers.Flatten()])
    agent = tfl.DQN("ALE/Pong-v5", preset="ddqn-per", frame_skip=1, network=network, **settings)
    agent.fit(size + 1_000, out=out / "memory")
    start = time.perf_counter()
    agent.fit(1_000, out=out / "memory")
    files = (out / "memory" / "checkpoints").rglob("*.npz")
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    print(f"Checkpoints: {sum(file.stat().st_size for file in files) / 2**30:.2f} GiB")
    print(f"1,000 more steps with their checkpoints: {time.perf_counter() - start:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", default=["Pong:0", "Pong:1", "Breakout:0"])
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--out", type=Path, help="keep the runs here")
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        if arguments.memory:
            measure_memory(out)
        else:
            measure_scores(arguments.runs, arguments.steps, out)


if __name__ == "__main__":
    main()
