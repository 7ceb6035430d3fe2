"""Fill replay with a million 84x84 transitions of Pong, and report memory and checkpoints.

python benchmarks/atari.py
"""

import resource
import tempfile
import time
from pathlib import Path

import keras

import tfagents_lite as tfl

SIZE = 1_000_000


def measure(out: Path) -> None:
    settings = {"buffer_size": SIZE, "learning_starts": SIZE, "num_envs": 32, "eval_episodes": 0}
    # One frame a step and a tiny network fill it sooner, and leave replay's size as it is.
    network = keras.Sequential([keras.layers.MaxPooling2D(1, 12), keras.layers.Flatten()])
    agent = tfl.DQN("ALE/Pong-v5", preset="ddqn-per", frame_skip=1, network=network, **settings)
    agent.fit(SIZE + 1_000, out=out)
    start = time.perf_counter()
    agent.fit(1_000, out=out)
    files = (out / "checkpoints").rglob("*.npz")
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    print(f"Checkpoints: {sum(file.stat().st_size for file in files) / 2**30:.2f} GiB")
    print(f"1,000 more steps with their checkpoints: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch, "run"))
