"""Gymnasium environments stepped from inside a TensorFlow graph."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.groups import critic_only_in
from tfagents_lite.core import seeds, state
from tfagents_lite.core.actions import allows
from tfagents_lite.core.spaces import MASK, Spaces
from tfagents_lite.core.state import Arrays
from tfagents_lite.envs import reports
from tfagents_lite.envs.batch import Episode
from tfagents_lite.envs.boundary import critic_only
from tfagents_lite.envs.boundary.faults import locating
from tfagents_lite.envs.boundary.observations import find_mask, spaces_of
from tfagents_lite.envs.boundary.steps import Start, read_step
from tfagents_lite.envs.env_report import STORED_AS, report_of
from tfagents_lite.envs.gym.attributes import ATTRIBUTES, Attributes, attributes_in
from tfagents_lite.envs.gym.bridge import Bridge
from tfagents_lite.envs.gym.episodes import OpenEpisode, as_arrays, to_play_again
from tfagents_lite.envs.gym.pools import LONGEST_REPLAY, LocalPool, Pool
from tfagents_lite.envs.gym.spread import ProcessPool, SharedPool
from tfagents_lite.envs.gym.statistics import Statistics
from tfagents_lite.envs.simulators import GymSimulator
from tfagents_lite.envs.wrappers.reporting import SCORE
from tfagents_lite.errors import InputError, TrainingError


class HostBatch(Bridge):
    """A `Pool` behind a callback. See `EnvBatch`.

    Attributes:
        given: The current observations, as the environments gave them.
    """

    seed_every = 0  # the fewest steps between an environment's resets with a seed
    statistics: Statistics | None
    _attributes_at_close: Arrays

    def __init__(
        self,
        pool: Pool,
        seed: int,
        settings: Config,
        use_mask: bool,
        count_lives: bool = False,
        like: Spaces | None = None,
    ):
        limit = settings.max_episode_steps
        if limit and not pool.resets_singly:
            raise InputError(
                "max_episode_steps cannot be applied to a vector environment that resets itself. "
                "Give that environment its own time limit."
            )
        if limit and limit > (pool.max_episode_steps or limit):
            raise InputError(
                f"max_episode_steps is {limit:,}, but the environment is made with a limit of "
                f"{pool.max_episode_steps:,}. Raise that where it is made, or give its id."
            )
        self._limit, self._logged, self._cost_key = limit, settings.log_info, settings.cost_key
        self._local: list[gym.Env] = []  # one list for good, since simulators hold it
        self.use(pool)
        keeps_attributes = self._local and self.env_report is None
        self._attributes = Attributes([*self._local]) if keeps_attributes else None
        self.num_envs = count = pool.num_envs
        self.max_episode_steps = limit or pool.max_episode_steps
        self.broke_episodes, self._repeats_itself = False, True
        self.given: list[Any] = [None] * count
        self._timed_steps, self._timed_seconds = 0, 0.0

        spaces_of(pool, None, settings)  # refuses before the first reset
        with locating("on its first reset", InputError):
            starts = self._open_all(seed)
            mask = find_mask(*starts[0], pool.action_space) if use_mask else None
        if count_lives and "lives" not in starts[0][1]:
            raise InputError('end_on_life_loss needs info["lives"], from reset on. Turn it off.')
        hidden = critic_only.leaves_named(pool.observation_space, critic_only_in(settings))
        super().__init__(
            spaces_of(pool, mask, settings, like),
            count,
            use_mask,
            count_lives,
            critic_only.extras_for(hidden),
            settings.store_info,
        )
        if hidden:
            self._reached, self._current = (
                critic_only.ReaderWithCriticOnly(self.spaces, arrays, use_mask, hidden)
                for arrays in (self._all_reached, self._all_current)
            )
        with locating("on its first reset", InputError):
            self._show(starts)

    def use(self, pool: Pool) -> None:
        """Step these environments from the next `begin` on. They have the same spaces."""
        self._pool = pool
        self.statistics = self._statistics = Statistics(pool)
        self._local[:] = pool.envs if isinstance(pool, LocalPool) else []
        self.env_report = report_of(self._local[0]) if self._local else None

    @property
    def step_seconds(self) -> float:
        """How long the run has waited for each step of an environment."""
        return self._timed_seconds / max(self._timed_steps, 1)

    @property
    def waited_seconds(self) -> float:
        return self._timed_seconds

    @property
    def can_share(self) -> bool:
        """Whether its environments are several plain ones, all in this process."""
        is_plain = self.env_report is None and not (self.seed_every or self._statistics.snapshot())
        return is_plain and len(self._local) == self.num_envs > 1

    def share(self, others: ProcessPool) -> bool:
        """Let these stand in for the last environments, if they arrive at the very same states."""
        kept = self.num_envs - others.num_envs
        episodes = dict(enumerate(self._open[kept:]))
        if max(x.length for x in episodes.values()) > LONGEST_REPLAY:
            return False
        played = {i: self._actions.each(self._actions.read(x.actions)) for i, x in episodes.items()}
        arrived: dict[int, Any] = others.reset({i: episode.seed for i, episode in episodes.items()})
        for time_step in range(max(map(len, played.values()))):
            arrived |= others.step(
                {i: x[time_step] for i, x in played.items() if time_step < len(x)}
            )
        theirs = [*(x[0] for x in arrived.values()), *attributes_in(others)]
        ours = [*self.given[kept:], *attributes_in(LocalPool(self._local[kept:]))]
        if is_same := data_equivalence(tuple(ours), tuple(theirs), exact=True):
            self._pool = SharedPool(LocalPool(self._local[:kept]), others)
            LocalPool(self._local[kept:]).close()
            self._local.clear()
        return is_same

    def begin(self, first_seed: int) -> None:
        with locating("on reset"):
            self._show(self._open_all(first_seed))

    def first_reports(self) -> list[reports.Report]:
        return [episode.report for episode in self._first]

    def set_parameter(self, name: str, value: float) -> None:
        self._pool.assign(dict.fromkeys(range(self.num_envs), (name, value)))

    def simulator(self) -> GymSimulator:
        if not self._local:
            raise InputError(
                "Search and relative_reward look ahead in copies, and workers, vector environments "
                "and the Atari emulator cannot be copied. Give an id or a function, and no workers."
            )
        return GymSimulator(self._local, self.spaces, self._limit, lambda i: self._open[i].length)

    def snapshot(self) -> Arrays:
        """After a fault, the episodes are as they were before the step that failed."""
        kept = state.snapshot({STORED_AS: self.env_report, "normalizers": self._statistics})
        if not all(np.isfinite(x).all() for x in state.within(kept, "normalizers").values()):
            raise TrainingError("A normalising wrapper has taken in NaN, so the run is not saved.")
        return self._episode_arrays() | kept | self._attribute_arrays()

    def _attribute_arrays(self) -> Arrays:
        if not (self._attributes and self.healthy):
            return self._attributes_at_close
        return {ATTRIBUTES: np.frombuffer(self._attributes.snapshot(self._pool).encode(), np.uint8)}

    def _episode_arrays(self) -> Arrays:
        return self._published() | as_arrays(self._open)

    def restore(self, arrays: Arrays) -> None:
        """Play the open episodes again. If they turn out differently, start new ones.

        After that, actions are never played blindly again: the environment may be a robot.
        """
        self._statistics.restore(state.within(arrays, "normalizers"))
        if whole := "lengths" in arrays and self._repeats_itself:
            with self._statistics.frozen(), locating("while its open episodes were played again"):
                whole = self._repeats_itself = self._replay(arrays)
        if self._attributes and ATTRIBUTES in arrays:
            is_all = self._attributes.restore(arrays[ATTRIBUTES].tobytes().decode())
            if is_all and not (whole or self._count_lives):
                self._go_on(arrays)
                whole = True
        if self.env_report is not None and (entries := state.within(arrays, STORED_AS)):
            self.env_report.restore(entries)
        if not whole:
            self.begin(seeds.derive("after a break", *arrays.get("seeds", [self._open[0].seed])))
            self.broke_episodes = True

    def close(self) -> None:
        if isinstance(self._pool, SharedPool):  # its workers end, and the run may yet be saved
            with contextlib.suppress(TrainingError):
                self._attributes_at_close = self._attribute_arrays()
            self.healthy.assign(False)
        self._pool.close()

    def _open_all(self, first_seed: int) -> dict[int, Start]:
        self._open = [OpenEpisode(first_seed + i) for i in range(self.num_envs)]
        self._first = self._open.copy()
        self._idle: set[int] = set()  # those that will spend their next step resetting
        self._attributes_at_close = {}
        self._finished = []
        self._error = None
        return self._pool.reset({i: episode.seed for i, episode in enumerate(self._open)})

    def _read_starts(self, starts: dict[int, Start]) -> None:
        for i, (observation, info) in starts.items():
            self._current.read(i, observation, info)
            self.given[i] = observation
            self._note_lives(i, info)
        self._current.check()

    def _note_lives(self, index: int, info: dict[str, Any]) -> None:
        if self._count_lives:
            episode = self._open[index]
            episode.lives, before = int(info.get("lives", episode.lives)), episode.lives
            if episode.length:
                self._life_lost[index] = episode.lives < before

    def _show(self, starts: dict[int, Start]) -> None:
        """Read these first observations, and hand all current ones to the graph."""
        self._read_starts(starts)
        self._current.check_playable(self._idle)
        self._publish()

    def _way_back(self) -> Callable[[], None]:
        before = [(x, x.length, x.total_reward, len(x.actions)) for x in self._open]

        def go_back() -> None:
            for i, (episode, length, total_reward, size) in enumerate(before):
                self._open[i], episode.length, episode.total_reward = episode, length, total_reward
                del episode.actions[size:]

        return go_back

    def _step(self, played: bytes, step: int, scoring: bool) -> None:
        actions, size = self._actions.each(self._actions.read(played)), len(played) // self.num_envs
        ending, read, start = {}, self._reached.read, time.perf_counter()
        chosen = dict(enumerate(actions))
        if scoring and self._pool.resets_singly:  # only first episodes count, so the others rest
            chosen = {i: x for i, x in chosen.items() if self._open[i] is self._first[i]}
        steps = self._pool.step(chosen)
        self._timed_seconds += time.perf_counter() - start
        self._timed_steps += len(steps)
        for i, result in steps.items():
            seen, reward, terminated, truncated, info = read_step(result)
            episode, self.given[i] = self._open[i], seen
            if episode.length < LONGEST_REPLAY:
                episode.actions += played[i * size : (i + 1) * size]
            self._valid[i] = valid = i not in self._idle
            if valid:
                score = float(info[SCORE]) if SCORE in info else reward
                self._rewards[i] = score if scoring else reward
                episode.length += 1
                episode.total_reward += score
                truncated = truncated or episode.length == self._limit
                if info and (self._logged or terminated or truncated):
                    reports.note(episode.report, info, self._logged, terminated or truncated)
                if info:
                    reports.note_cost(episode.report, info, self._cost_key)
                for key, column in self._stored.items():
                    column[i] = reports.number_in(info, key)
                if terminated or truncated:
                    figures = (episode.total_reward, episode.length, episode.report)
                    self._finished.append(Episode(step, *figures))
                    seed = seeds.derive(episode.seed, i, step)
                    ending[i] = episode.followed(seed, self.seed_every, size)
                read(i, seen, info, terminated or truncated)
            else:
                read(i, seen, info)
                self._rewards[i], terminated, truncated = 0.0, False, True
                self._life_lost[i] = False
            if self._count_lives:
                self._note_lives(i, info)
            self._terminated[i], self._truncated[i] = terminated, truncated
        self._ended[()] = len(self._finished)
        self._reached.check()

        moved = slice(None) if len(steps) == self.num_envs else list(steps)
        for current, reached in zip(self._current.arrays, self._reached.arrays, strict=True):
            current[moved] = reached[moved]
        self._idle.clear()
        if ending:
            for i, episode in ending.items():
                self._open[i] = episode
            starts = self._pool.restart(
                {i: None if x.earlier else x.seed for i, x in ending.items()}
            )
            self._read_starts(starts)
            self._idle.update(ending.keys() - starts.keys())
        self._current.check_playable(self._idle)

    def _replay(self, arrays: Arrays) -> bool:
        lengths = arrays["lengths"].tolist()
        if max(lengths) > LONGEST_REPLAY or (any(lengths) and not self._pool.resets_singly):
            return False
        self._open_all(0)
        self._open = to_play_again(arrays)
        played = [self._actions.each(self._actions.read(x.actions)) for x in self._open]
        # Line the episodes up at their ends, since some pools can only step all at once.
        for left in range(max(lengths), -1, -1):
            if starting := {i: e for i, e in enumerate(self._open) if e.length == left}:
                self._read_starts(self._start_again(starting))
            chosen = {i: past[-left] for i, past in enumerate(played) if 0 < left <= len(past)}
            if self.spaces.mask_dtype and not all(
                allows(self.spaces, self._current.named[MASK][i], x) for i, x in chosen.items()
            ):
                return False
            steps = self._pool.step(chosen) if chosen else {}
            for i, result in steps.items():
                seen, reward, terminated, truncated, info = read_step(result)
                if terminated or truncated:
                    return False
                self._current.read(i, seen, info)
                self._note_lives(i, info)
                self._open[i].total_reward += float(info[SCORE]) if SCORE in info else reward
                reports.note(self._open[i].report, info, self._logged, last=False)
                reports.note_cost(self._open[i].report, info, self._cost_key)
        self._show({})
        replayed = self._episode_arrays()
        return all(np.array_equal(replayed[name], arrays.get(name, ())) for name in replayed)

    def _go_on(self, arrays: Arrays) -> None:
        """Take up the open episodes as they were stored, since the environments are there too."""
        self._open = to_play_again(arrays)
        for episode, total_reward in zip(self._open, arrays["returns"].tolist(), strict=True):
            episode.total_reward = total_reward
        for i, array in enumerate(self._all_current):
            array[:] = arrays[f"observation/{i}"]
        self._publish()

    def _start_again(self, episodes: dict[int, OpenEpisode]) -> dict[int, Start]:
        starts = self._pool.reset({i: episode.seed for i, episode in episodes.items()})
        for i, episode in episodes.items():
            for played in episode.earlier:
                for action in self._actions.each(self._actions.read(played)):
                    self._pool.step({i: action})
                starts |= self._pool.reset({i: None})
        return starts
