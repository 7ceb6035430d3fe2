import gymnasium as gym
import pytest

from tests.support import Counting, chatty_env
from tfagents_lite.envs.naming import is_same, label_of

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
