"""Record an expert, clone it, fine-tune the clone, and search: python examples/imitate.py"""

import tempfile
from pathlib import Path

import tfagents_lite as tfl

LAKE = "RandomLake-v0"


def main(
    folder: Path, demonstrations: int = 400, steps: int = 200_000, games: int = 100
) -> list[float]:
    demos = tfl.record(LAKE, "expert", episodes=demonstrations)
    clone = tfl.Clone(LAKE, demos=demos)
    clone.fit(out=folder / "clone")

    agent = tfl.ActorCritic(LAKE, init=folder / "clone", critic_warmup=2_000)
    agent.fit(steps, out=folder / "tuned")

    played = [clone.evaluate(games), agent.evaluate(games), agent.evaluate(games, search=0.9)]
    for stage, evaluation in zip(("cloned", "fine-tuned", "searched"), played, strict=True):
        print(f"{stage}: {evaluation.mean_return:.2f}")
    return [evaluation.mean_return for evaluation in played]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
