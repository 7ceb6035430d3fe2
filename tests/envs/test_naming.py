import gymnasium as gym
import pytest

import tfagents_lite as tfl
from tests.support import Counting, chatty_env, small
from tfagents_lite.envs.naming import is_same, label_of
from tfagents_lite.training.run import run_of

LAKE = "tfagents_lite/RandomLake-v0"


@pytest.mark.parametrize(
    ("stored", "given", "same"),
    [
        ("RandomLake-v0", LAKE, True),
        (LAKE, "RandomLake", True),
        ("CartPole-v1", "gymnasium:CartPole-v1", True),
        ("never_imported:CartPole-v1", gym.make("CartPole-v1"), True),
        ("CartPole", "CartPole-v1", True),
        ("tests.support:Counting", Counting, True),
        ("tests.support:Counting", Counting(), True),
        (None, "tests.support:Counting", True),
        (None, "CartPole-v1", False),
        ("CartPole-v0", "CartPole-v1", False),
        ("CartPole-v1", gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 1), False),
        ("other:chatty_env", chatty_env, False),
        ("tests.support:Counting", lambda: Counting(), False),
    ],
)
def test_an_environment_is_known_by_any_of_its_names(stored, given, same):
    assert is_same(stored, given) is same


def test_an_environment_without_a_name_is_called_by_what_it_is():
    wrapped = gym.wrappers.ClipAction(gym.wrappers.ClipReward(gym.make("Pendulum-v1"), 0, 1))
    assert label_of(wrapped) == "Pendulum-v1 in ClipReward in ClipAction"
    assert label_of(gym.vector.SyncVectorEnv([Counting])) == "Counting"
    assert label_of(gym.make_vec("CartPole-v1")) == "CartPole-v1"
    inner = gym.vector.SyncVectorEnv([lambda: gym.wrappers.ClipReward(Counting(), 0, 1)])
    outer = gym.wrappers.vector.NormalizeReward(inner)
    assert label_of(outer) == "Counting in ClipReward in NormalizeReward"


@pytest.mark.parametrize(
    ("trained", "given", "kept"),
    [
        (lambda: Counting(), Counting, True),
        (lambda: Counting(), gym.wrappers.ClipReward(Counting(), 0, 1), False),
        ("FrozenLake-v1", gym.make("FrozenLake-v1"), True),
        ("FrozenLake-v1", gym.make("FrozenLake-v1", is_slippery=False), False),
    ],
)
def test_the_best_evaluation_holds_for_the_same_task_alone(trained, given, kept, tmp_path, caplog):
    agent = small("DQN", trained)
    run_of(agent).record.best_return = 1
    agent.save(tmp_path)
    assert (run_of(tfl.load(tmp_path, given)).record.best_return == 1) is kept
    assert ("another task" not in caplog.text) is kept
