"""Gymnasium environments stepped from inside a TensorFlow graph."""

import math
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from tfagents_lite import seeds
from tfagents_lite.envs.batch import Episode, Outcome
from tfagents_lite.envs.pools import Pool, Start
from tfagents_lite.envs.reader import ObservationReader, find_mask
from tfagents_lite.errors import InputError, TrainingError
from tfagents_lite.graphs import counter
from tfagents_lite.spaces import Observation, Spaces
from tfagents_lite.state import Arrays

LONGEST_REPLAY = 100_000  # steps; without a bound, an endless episode would fill the memory


@dataclass(slots=True)
class _OpenEpisode:
    """An episode in progress. Its seed and its actions are enough to play it again."""

    seed: int
    length: int = 0
    total_reward: float = 0.0
    actions: bytearray = field(default_factory=bytearray)


class HostBatch:
    """A `Pool` behind `tf.numpy_function`. See `EnvBatch`."""

    compiled = False

    def __init__(self, pool: Pool, seed: int, limit: int | None, use_mask: bool):
        if limit and not pool.resets_singly:
            raise InputError(
                "max_episode_steps cannot be applied to a vector environment that resets itself. "
                "Give that environment its own time limit."
            )
        self._pool, self._limit = pool, limit
        self.num_envs = pool.num_envs
        self.max_episode_steps = limit or pool.max_episode_steps
        self.broke_episodes = False

        Spaces(pool.observation_space, pool.action_space)  # refuses before the first reset
        starts = self._open_all(seed)
        mask = find_mask(*starts[0]) if use_mask else None
        self.spaces = Spaces(
            pool.observation_space, pool.action_space, None if mask is None else mask.dtype.name
        )
        self._reader = ObservationReader(self.spaces, self.num_envs)
        self._observation = [tf.Variable(x, trainable=False) for x in self._reader.empty()]
        self.ended = counter()
        self.healthy = tf.Variable(True, trainable=False)
        self._show(starts)

    def observation(self) -> Observation:
        values = map(tf.convert_to_tensor, self._observation)
        return dict(zip(self.spaces.inputs, values, strict=True))

    def step(self, action: tf.Tensor, step: tf.Tensor) -> Outcome:
        forms = [(v.dtype, v.shape) for v in self._observation] * 2
        forms += [(tf.float64, [self.num_envs]), (tf.bool, [3, self.num_envs]), (tf.int64, [])]
        results = tf.numpy_function(self._guarded_step, [action, step], [f[0] for f in forms])
        for result, (_, shape) in zip(results, forms, strict=True):
            result.set_shape(shape)
        *observations, reward, flags, ended = results
        count = len(self._observation)
        for variable, value in zip(self._observation, observations[count:], strict=True):
            variable.assign(value)
        self.ended.assign(ended)
        self.healthy.assign(ended >= 0)
        next_observation = dict(zip(self.spaces.inputs, observations[:count], strict=True))
        return Outcome(reward, next_observation, *tf.unstack(flags))

    def begin(self, first_seed: int) -> None:
        self._show(self._open_all(first_seed))

    def take_episodes(self) -> list[Episode]:
        episodes, self._finished = self._finished, []
        self.ended.assign(0)
        return episodes

    def raise_fault(self, where: str) -> None:
        error = self._error
        if isinstance(error, TrainingError):
            raise TrainingError(f"{error} {where}.")
        if error is not None:
            error.add_note(f"Raised by the environment {where}.")
            raise error

    def snapshot(self) -> Arrays:
        arrays = {f"observation/{i}": array for i, array in enumerate(self._arrays)}
        for i, episode in enumerate(self._open):
            arrays[f"actions/{i}"] = np.frombuffer(bytes(episode.actions), np.uint8)
        return arrays | {
            "seeds": np.array([episode.seed for episode in self._open]),
            "lengths": np.array([episode.length for episode in self._open]),
            "returns": np.array([episode.total_reward for episode in self._open]),
        }

    def restore(self, arrays: Arrays) -> None:
        """Play the open episodes again. If they turn out differently, start new ones."""
        if "seeds" not in arrays or not self._replay(arrays):
            self.begin(seeds.derive("after a break", *arrays.get("seeds", [self._open[0].seed])))
            self.broke_episodes = "seeds" not in arrays or bool(arrays["lengths"].any())

    def close(self) -> None:
        self._pool.close()

    def _open_all(self, first_seed: int) -> dict[int, Start]:
        self._open = [_OpenEpisode(first_seed + i) for i in range(self.num_envs)]
        self._idle: set[int] = set()  # those that will spend their next step resetting
        self._finished: list[Episode] = []
        self._error: BaseException | None = None
        starts = self._pool.reset({i: episode.seed for i, episode in enumerate(self._open)})
        if not (isinstance(starts[0], tuple) and isinstance(starts[0][-1], dict)):
            raise InputError("The environment's reset must return (observation, info).")
        return starts

    def _show(self, starts: dict[int, Start]) -> None:
        self._arrays = self._reader.empty()
        for i, (observation, info) in starts.items():
            self._reader.read(self._arrays, i, observation, info)
        try:
            self._reader.check(self._arrays)
            self._reader.check_playable(self._arrays, self._idle)
        except TrainingError as error:
            raise TrainingError(f"{error} on reset.") from None
        self._publish()

    def _publish(self) -> None:
        for variable, array in zip(self._observation, self._arrays, strict=True):
            variable.assign(array)
        self.ended.assign(0)
        self.healthy.assign(True)

    def _guarded_step(self, actions: np.ndarray, step: np.ndarray) -> list[np.ndarray]:
        """Keep an exception for `raise_fault`, since TensorFlow would turn it into its own."""
        try:
            return self._step(actions.copy(), int(step))
        except BaseException as error:
            self._error = error
            flags = np.repeat([[False], [True], [False]], self.num_envs, axis=1)  # not valid
            return [*self._arrays, *self._arrays, np.zeros(self.num_envs), flags, np.array(-1)]

    def _step(self, actions: np.ndarray, step: int) -> list[np.ndarray]:
        """Return final observations, those to act on, rewards, three flags and an episode count."""
        reader, idle = self._reader, self._idle
        chosen = dict(enumerate(actions))
        for i, episode in enumerate(self._open):  # first, since an environment may edit its action
            if episode.length < LONGEST_REPLAY:
                episode.actions += chosen[i].tobytes()

        reached, rewards = reader.empty(), np.zeros(self.num_envs)
        flags = np.zeros((3, self.num_envs), bool)
        ending = {}
        for i, (observation, reward, terminated, truncated, info) in self._pool.step(
            chosen
        ).items():
            reader.read(reached, i, observation, info)
            if i in idle:
                flags[1, i] = True
                continue
            reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
            if not math.isfinite(reward):
                raise TrainingError("The environment gave a reward that is NaN or infinite")
            episode = self._open[i]
            episode.length += 1
            episode.total_reward += reward
            rewards[i], flags[2, i] = reward, True
            truncated = truncated or episode.length == self._limit
            if terminated or truncated:
                flags[0, i], flags[1, i] = terminated, truncated
                self._finished.append(Episode(step, episode.total_reward, episode.length))
                ending[i] = seeds.derive(episode.seed, i, step)
                self._open[i] = _OpenEpisode(ending[i])
        reader.check(reached)

        following = reached
        if ending:
            following = [array.copy() for array in reached]
            starts = self._pool.restart(ending)
            for i, (observation, info) in starts.items():
                reader.read(following, i, observation, info)
            reader.check(following)
            self._idle = ending.keys() - starts.keys()
        elif idle:
            self._idle = set()
        reader.check_playable(following, self._idle)
        self._arrays = following
        # TensorFlow may write into what it is given, so it gets arrays of its own.
        observations = [array.copy() for array in (*reached, *following)]
        return [*observations, rewards, flags, np.array(len(self._finished))]

    def _replay(self, arrays: Arrays) -> bool:
        lengths = arrays["lengths"].tolist()
        if max(lengths) > LONGEST_REPLAY or (any(lengths) and not self._pool.resets_singly):
            return False
        space = self.spaces.action
        self._open_all(0)
        self._open = [
            _OpenEpisode(int(seed), length, 0.0, bytearray(arrays[f"actions/{i}"].tobytes()))
            for i, (seed, length) in enumerate(zip(arrays["seeds"], lengths, strict=True))
        ]
        actions = [
            np.frombuffer(episode.actions, space.dtype).reshape(-1, *space.shape).copy()
            for episode in self._open
        ]
        self._arrays = self._reader.empty()
        # Line the episodes up at their ends, since some pools can only step all at once.
        for left in range(max(lengths), -1, -1):
            starting = {i: e.seed for i, e in enumerate(self._open) if e.length == left}
            for i, (observation, info) in self._pool.reset(starting).items() if starting else ():
                self._reader.read(self._arrays, i, observation, info)
            chosen = {
                i: played[-left] for i, played in enumerate(actions) if 0 < left <= len(played)
            }
            steps = self._pool.step(chosen) if chosen else {}
            for i, (observation, reward, terminated, truncated, info) in steps.items():
                if terminated or truncated:
                    return False
                self._reader.read(self._arrays, i, observation, info)
                self._open[i].total_reward += float(np.asarray(reward).item())
        self._publish()
        replayed = self.snapshot()
        return all(np.array_equal(replayed[name], arrays.get(name, ())) for name in replayed)
