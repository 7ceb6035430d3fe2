"""Other people's environments, each with one command, and a loop of the caller's own.

    python benchmarks/packages.py [ROW ...] [--seeds S ...]
    python benchmarks/packages.py rules
    python benchmarks/packages.py ask

A ROW is a part of a row's name. Each run has one thread, and its last policy then plays 200
episodes in eval.py. `rules` tunes reorder rules for the inventory, and plays the same episodes.
`ask` solves CartPole with ask and tell, and times that beside Stable-Baselines3's learn.
"""

import argparse
import itertools
import statistics
import sys
import time

import gymnasium as gym
import numpy as np
from commands import ROOT, train_and_play
from peers import environments
from speed import DQN_PEERS

sys.path.append(str(ROOT))
from examples import inventory

EPISODES = 200
ROWS = {
    "door-key": "--env MiniGrid-DoorKey-5x5-v0 --steps 200000",
    "fetch": "--env MiniGrid-Fetch-5x5-N2-v0 --steps 150000",
    "no-mission": "--env MiniGrid-Fetch-5x5-N2-v0 --steps 150000 --ignore-observation mission",
    "lava-gap": "--env MiniGrid-LavaGapS5-v0 --steps 100000",
    "obstacles": "--env MiniGrid-Dynamic-Obstacles-5x5-v0 --steps 100000",
    "go-to-door": "--env MiniGrid-GoToDoor-5x5-v0 --steps 150000",
    "repeat": "--env popgym-RepeatPreviousEasy-v0 --recurrent --steps 50000",
    "position": "--env popgym-PositionOnlyCartPoleEasy-v0 --frame-stack 4",
    "inventory": "--config examples/inventory.toml",
}


def earnings(rule: tuple[float, ...], seeds: range) -> float:
    """Freight and express each top the stock up to a level, once it has fallen to a point."""
    freight_point, freight_level, express_point, express_level = rule
    env, total = inventory.Inventory(), 0.0
    for seed in seeds:
        (seen, info), done = env.reset(seed=seed), False
        while not done:
            soon, position = (seen["stock"][0] + sum(seen["on_the_way"][:n]) for n in (1, 4))
            supplier, amount = inventory.NOBODY, 0
            if position <= freight_point and info["action_mask"]["supplier"][inventory.FREIGHT]:
                supplier, amount = inventory.FREIGHT, freight_level - position
            elif soon <= express_point:
                supplier, amount = inventory.EXPRESS, express_level - soon
            order = np.float32([np.clip(amount, 0, inventory.LARGEST_ORDER)])
            seen, reward, _, done, info = env.step({"supplier": supplier, "amount": order})
            total += reward
    return total / len(seeds)


def tune_rules() -> None:
    """A coarse grid, and then ever finer steps from its best, on other episodes than are scored."""
    few, many = range(10_000, 10_020), range(10_000, 10_200)
    grid = itertools.product(range(20, 81, 15), range(60, 141, 20), (-1, 5, 15), (15, 30))
    best = max(grid, key=lambda rule: earnings(rule, few))
    earned = earnings(best, many)
    for step in (8, 4, 2):
        moves, improved = np.vstack([np.eye(4), -np.eye(4)]) * step, True
        while improved:
            tried = max((earnings(rule, many), tuple(rule)) for rule in best + moves)
            if improved := tried[0] > earned:
                earned, best = tried
    print(f"The rule {np.int64(best).tolist()} earns {earnings(best, range(EPISODES)):.0f}.")


def time_ask(seeds: list[int]) -> None:
    """Ours has its preset. The peer's DQN has the same batches, and its PPO has its defaults."""
    from tfagents_lite.cli import process

    process.set_up()
    process.start_tensorflow(threads=1)
    import tfagents_lite as tfl

    env = gym.make("CartPole-v1")
    spaces = tfl.Spaces(env.observation_space, env.action_space)

    def speed(agent: tfl.Agent, steps: int) -> float:
        start, (observation, _) = time.perf_counter(), env.reset(seed=agent.config.seed)
        for _ in range(steps):
            decision = agent.ask(observation)
            observation, reward, terminated, truncated, _ = env.step(decision.action)
            agent.tell(decision, reward, observation, terminated, truncated)
            if terminated or truncated:
                observation, _ = env.reset()
        return steps / (time.perf_counter() - start)

    peers = {"DQN": DQN_PEERS["stable-baselines3"][1] | {"batch_size": 128}, "PPO": {}}
    for (name, settings), seed in itertools.product(peers.items(), seeds):
        agent = getattr(tfl, name)(
            spaces, preset="cartpole", seed=seed, eval_episodes=0, eval_env=env.spec.id
        )
        ours = speed(agent, agent.config.steps)
        job = {"agent": name, "env": env.spec.id, "threads": 1, "settings": settings}
        peer = environments.start("stable-baselines3", job | {"warm_up": 2_048, "steps": 12_288})
        theirs = float(peer.communicate()[0].split()[-1])
        mean = agent.evaluate(100).mean_return
        print(
            f"| {name} | {seed} | {mean:.1f} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    if "rules" in arguments.rows:
        tune_rules()
    if "ask" in arguments.rows:
        time_ask(arguments.seeds)
    for name, flags in ROWS.items():
        if any(part in name for part in arguments.rows or [""]):
            runs = [train_and_play(flags, seed, EPISODES) for seed in arguments.seeds]
            returns = [run["mean_return"] for run in runs]
            each = ", ".join(f"{value:.4g}" for value in returns)
            median, longest = statistics.median(returns), max(run["minutes"] for run in runs)
            print(f"| `{flags}` | {median:.4g} | {each} | {longest:.1f} |", flush=True)


if __name__ == "__main__":
    main()
