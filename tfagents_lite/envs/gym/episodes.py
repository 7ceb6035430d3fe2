"""Episodes in progress, kept in such a way that they can be played again."""

from dataclasses import dataclass, field

import numpy as np

from tfagents_lite.core.state import Arrays
from tfagents_lite.envs.reports import Report


@dataclass(slots=True)
class OpenEpisode:
    """A reset with `seed`, the `earlier` episodes' actions and then its own lead to its state."""

    seed: int
    length: int = 0
    total_reward: float = 0.0
    lives: int = 0
    actions: bytearray = field(default_factory=bytearray)
    report: Report = field(default_factory=dict)
    earlier: tuple[bytes, ...] = ()  # each was followed by a reset without a seed

    def followed(self, seed: int, seed_every: int, action_bytes: int) -> "OpenEpisode":
        """The next one. It has the new seed if `seed_every` steps have passed since the last."""
        played = (*self.earlier, bytes(self.actions)) if seed_every else ()
        if sum(map(len, played)) >= seed_every * action_bytes:
            return OpenEpisode(seed)
        return OpenEpisode(self.seed, earlier=played)


def as_arrays(episodes: list[OpenEpisode]) -> Arrays:
    arrays = {
        "seeds": np.array([episode.seed for episode in episodes]),
        "lengths": np.array([episode.length for episode in episodes]),
        "returns": np.array([episode.total_reward for episode in episodes]),
    }
    for i, episode in enumerate(episodes):
        arrays[f"actions/{i}"] = np.frombuffer(bytes(episode.actions), np.uint8)
        for j, actions in enumerate(episode.earlier):
            arrays[f"earlier/{i}/{j}"] = np.frombuffer(actions, np.uint8)
    return arrays


def to_play_again(arrays: Arrays) -> list[OpenEpisode]:
    """Without what playing them will tell."""

    def episode(i: int) -> OpenEpisode:
        count = sum(name.startswith(f"earlier/{i}/") for name in arrays)
        return OpenEpisode(
            int(arrays["seeds"][i]),
            int(arrays["lengths"][i]),
            actions=bytearray(arrays[f"actions/{i}"].tobytes()),
            earlier=tuple(arrays[f"earlier/{i}/{j}"].tobytes() for j in range(count)),
        )

    return list(map(episode, range(len(arrays["seeds"]))))
