"""`ask` and `tell` behind threads and queues, where messages come twice, late or malformed."""

import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import tfagents_lite as tfl
from tests.support import uncompiled

SEEN = np.float32([0.1, 0.2])
SPACES = tfl.Spaces(Box(-1, 1, (2,)), Discrete(3))


def rewards_in(agent):
    return sorted(tfl.Dataset.load(agent).columns["reward"].tolist()) if agent.steps else []


def test_each_decision_counts_once_whatever_the_threads_do(tmp_path, seed):
    agent, queue, counted = uncompiled("DQN", SPACES, learning_starts=30), [], []
    agent.ask(SEEN)
    numbers, guard = iter(range(1, 10_000)), threading.Lock()

    def deliver(to, message, reward=None):
        decision, number = pickle.loads(message)
        try:
            to.tell(decision, number if reward is None else reward, SEEN, True)
        except tfl.InputError:
            return []
        return [number]

    def serve(worker):
        draws = random.Random(seed * 10 + worker)
        for turn in range(40):
            decision = agent.ask(SEEN)
            with guard:
                queue.append(pickle.dumps((decision, next(numbers))))
            assert not deliver(agent, draws.choice(queue), draws.choice([np.nan, "much", [1, 2]]))
            counted.extend(deliver(agent, draws.choice(queue)))
            if turn == 10 * worker + 5:
                agent.save(tmp_path / str(worker))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(serve, range(3)))
    assert rewards_in(agent) == sorted(counted) == sorted(set(counted))
    for each in [agent, *(tfl.load(tmp_path / str(worker)) for worker in range(3))]:
        before = rewards_in(each)
        assert len(before) == each.steps and set(before) <= set(counted)
        later = [number for message in queue * 2 for number in deliver(each, message)]
        assert sorted(before + later) == rewards_in(each) == list(range(1, len(queue) + 1))


def test_a_loaded_agent_does_not_repeat_the_draws_of_pending_decisions(tmp_path):
    agent = uncompiled("DQN", SPACES)
    pending = [agent.ask(SEEN).action for _ in range(30)]
    agent.save(tmp_path)
    ours, theirs = ([x.ask(SEEN).action for _ in range(30)] for x in (agent, tfl.load(tmp_path)))
    assert ours == theirs != pending


def test_an_action_that_is_changed_in_place_is_stored_as_it_was_taken():
    agent = uncompiled("SAC", tfl.Spaces(Box(-1, 1, (2,)), Box(-1, 1, (1,))))
    decision = agent.ask(SEEN)
    decision.action[:] = 0.25
    agent.tell(decision, 0.0, SEEN, True)
    np.testing.assert_allclose(tfl.Dataset.load(agent).columns["action"], [[0.25]])


def test_a_bandit_refuses_a_keyword_that_it_does_not_know():
    agent = tfl.Bandit(SPACES, jit_compile=False)
    with pytest.raises(TypeError, match="action"):
        agent.tell(agent.ask(SEEN), 1.0, action=2)
    assert agent.steps == 0


@pytest.mark.parametrize("memory", [{"recurrent": True}, {"frame_stack": 2}])
def test_a_memory_begins_from_an_observation_that_holds_its_mask(memory):
    space = Dict(x=Box(-1, 1, (2,)), action_mask=Box(0, 1, (3,), np.int8))
    agent = uncompiled("PPO", tfl.Spaces(space, Discrete(3)), **memory)
    seen = {"x": SEEN, "action_mask": np.int8([0, 1, 0])}
    assert agent.act(seen, state=agent.initial_state(seen))[0] == 1
