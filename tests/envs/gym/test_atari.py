import json

import gymnasium as gym
import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import assert_same_arrays, learned_state, python, run_python_blocks, small
from tfagents_lite.configs import presets
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.q_learning import DQNConfig
from tfagents_lite.envs import lookup, making, source
from tfagents_lite.training.run import run_of

ale_py = pytest.importorskip("ale_py", reason="needs the atari extra")
TINY = {"frame_size": (24, 20), "cnn": "small"}


def game(env_id, render_mode=None, **settings):
    return making.make_env(lookup.look_up(env_id), Config(**settings), render_mode)


@pytest.mark.parametrize(
    ("env_id", "sticky"), [("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v4", 0), ("Pong-v0", 0.25)]
)
def test_a_step_is_four_frames_and_sticky_actions_follow_the_id(env_id, sticky):
    env = game(env_id)
    frames, info = env.reset(seed=0)
    assert frames.shape == (4, 84, 84) and info["episode_frame_number"] < 30
    assert env.step(0)[4]["episode_frame_number"] == info["episode_frame_number"] + 4
    config = making.resolved(lookup.look_up(env_id), Config())
    assert (config.sticky_actions, config.max_episode_steps) == (sticky, 27_000)
    assert presets.choose_preset("dqn", making.identify(env_id, {})[1], "auto") == "sticky"


def test_the_emulators_own_arguments_become_settings_or_are_refused():
    spec = lookup.look_up("ALE/Pong-v5")
    arguments = {"repeat_action_probability": 0.25, "frameskip": 2, "full_action_space": True}
    config = making.resolved(spec, Config(env_args=arguments, sticky_actions=0))
    assert (config.sticky_actions, config.frame_skip) == (0.25, 2)
    assert config.env_args == {"full_action_space": True}
    assert making.make_env(spec, config).action_space.n == 18
    with pytest.raises(tfl.InputError, match="no argument difficulty"):
        making.resolved(spec, Config(env_args={"difficulty": 1}))
    with pytest.raises(tfl.InputError, match="sticky_actions is for"):
        tfl.DQN("CartPole-v1", sticky_actions=0.25)
    assert game("ALE/Pong-v5", env_args={"obs_type": "ram"}).observation_space.shape == (128,)
    assert lookup.preset_id("ALE/Pong-v5", {"obs_type": "ram"}) != "ALE/"


def test_sticky_actions_change_the_game():
    def played(sticky):
        env = game("ALE/Pong-v5", sticky_actions=sticky, noop_max=0)
        env.reset(seed=0)
        return np.array([env.step(2 + step % 2)[0] for step in range(40)])

    assert np.array_equal(played(0), played(0)) and not np.array_equal(played(0), played(0.9))


def test_learning_sees_lives_and_clipped_rewards_and_scores_see_neither(tmp_path):
    settings = {"learning_starts": 10_000, "buffer_size": 2000, "end_on_life_loss": True}
    agent = small("DQN", "ALE/SpaceInvaders-v5", **TINY, **settings)
    agent.fit(episodes=1, out=tmp_path, verbose=False)
    _, _, score, length = np.loadtxt(tmp_path / "episodes.csv", delimiter=",", skiprows=1)
    stored = agent.feed.buffer.gather(np.arange(int(length)))
    assert np.count_nonzero(stored.discount == 0) == 3 and stored.discount[-1] == 0
    assert set(stored.reward.numpy()) == {0, 1} and score >= 5 * np.sum(stored.reward)

    played = agent.evaluate(2, seed=3)
    env, total, over = game("ALE/SpaceInvaders-v5", **TINY), 0, False
    frames, _ = env.reset(seed=4)
    while not over:
        frames, reward, over, _, info = env.step(agent.act(frames))
        total += reward
    assert (played.returns[1], played.sticky_actions, info["lives"]) == (total, 0.25, 0)


@pytest.mark.parametrize("workers", [0, 1])
def test_games_are_seldom_seeded_and_resume_exactly(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_STEPS_BETWEEN_SLOW_SEEDS", 80)
    settings = {"num_envs": 2, "prioritized": True, "n_step": 3, "max_episode_steps": 30}
    settings |= {"center_frames": True, "end_on_life_loss": True, "workers": workers, **TINY}
    whole = small("DQN", "ALE/Breakout-v5", **settings)
    whole.fit(150, verbose=False)
    assert sum("/earlier/" in name for name in learned_state(whole)) == 4  # two games of each
    whole.save(tmp_path)
    whole.fit(150, verbose=False)
    resumed = tfl.load(tmp_path)
    resumed.fit(150, verbose=False)
    assert_same_arrays(learned_state(whole), learned_state(resumed))
    assert len(learned_state(whole)["_run/envs/earlier/0/0"]) and whole.steps == 300
    assert "_run/envs/earlier/0/2" not in learned_state(whole)  # the fourth had a seed


@pytest.mark.parametrize("env_args", [{}, {"full_action_space": True}, {"continuous": True}])
def test_a_player_who_never_serves_loses_all_the_same(env_args):
    def lives_after_idling(**settings):
        env = game("ALE/Breakout-v5", env_args=env_args, **settings)
        env.reset(seed=0)
        steps = (env.step(0 * env.action_space.sample()) for _ in range(150))
        return min(info["lives"] for *_, info in steps)

    assert lives_after_idling() == 0
    assert env_args or lives_after_idling(fire_reset=False) == 5


def test_a_run_from_before_fire_reset_keeps_its_protocol(tmp_path):
    small("DQN", "ALE/Breakout-v5", **TINY).save(tmp_path)
    stored = json.loads((tmp_path / "config.json").read_text())
    assert stored["settings"].pop("fire_reset") is True
    (tmp_path / "config.json").write_text(json.dumps(stored))
    assert tfl.load(tmp_path).config.fire_reset is False


def test_a_game_made_by_gymnasium_stands_for_its_id():
    agent = tfl.PPO(gym.make("ALE/Pong-v5"), rollout_steps=4, num_envs=2, eval_episodes=0)
    assert (run_of(agent).preset, agent.spaces.observation.shape) == ("sticky", (4, 60, 60))
    assert np.isfinite(agent.fit(16, verbose=False).history["critic_loss"][0])


def test_the_film_shows_the_game_that_is_played():
    env = game("ALE/Breakout-v5", "rgb_array", frame_size=(210, 160), frame_stack=1)
    env.reset(seed=1)
    for step in range(60):
        (frame,), *_ = env.step(1 + step % 3)
    assert np.array_equal(env.render().any(axis=2), frame > 0)


@pytest.mark.parametrize(("preset", "prioritized"), [("dqn", False), ("ddqn-per", True)])
def test_the_classic_presets(preset, prioritized):
    config = presets.resolve(DQNConfig, "dqn", preset, {})
    config = making.resolved(lookup.look_up("ALE/Pong-v5"), config)
    assert (config.frame_size, config.frame_stack, config.cnn) == ((84, 84), 4, "two-layer")
    assert (config.learning_rate, config.batch_size, config.sticky_actions) == (2.5e-4, 32, 0.25)
    assert config.prioritized == config.double == prioritized


@pytest.mark.slow
def test_eval_rebuilds_the_frames_and_states_the_protocol(tmp_path):
    pytest.importorskip("imageio_ffmpeg", reason="needs the video extra")
    flags = "--env ALE/Pong-v5 --frame-size 30 26 --frame-difference --frame-stack 2 --num-envs 2"
    flags += " --steps 60 --learning-starts 20 --max-episode-steps 80 --eval-episodes 1"
    run, film = tmp_path / "run", tmp_path / "game.gif"
    trained = python("train.py", *flags.split(), "--out", run)
    assert trained.returncode == 0 and "leaked" not in trained.stderr
    frames = tfl.load_policy(run / "policy").description["frames"]
    assert (frames["size"], frames["stack"], frames["frame_skip"]) == ([30, 26], 3, 4)
    played = python(
        "eval.py", run, *["--episodes", "2", "--sticky-actions", "0.5", "--json", "--video"], film
    )
    assert json.loads(played.stdout)["sticky_actions"] == 0.5
    assert "sticky actions 0.5" in played.stderr and film.read_bytes().startswith(b"GIF")


def test_the_manuals_frames_are_those_of_the_fast_preset():
    frames = run_python_blocks("docs/pixels.md")["frames"]
    agent = tfl.DQN("ALE/Pong-v5", num_envs=1, buffer_size=100)
    assert agent.spaces.observation.contains(frames[0]) and agent.act(frames).shape == (1,)


def test_replay_holds_the_last_frames_of_a_game_that_is_cut():
    protocol = {"noop_max": 0, "sticky_actions": 0, **TINY}
    settings = {"max_episode_steps": 40, "buffer_size": 96, "learning_starts": 96}
    agent = small("DQN", "ALE/Freeway-v5", **protocol, **settings)
    agent.fit(80, verbose=False)
    batch = agent.feed.buffer.gather(np.arange(80))
    env = game("ALE/Freeway-v5", **protocol)
    for row, action in enumerate(batch.action.numpy()):
        if row % 40 == 0:
            frames, _ = env.reset(seed=0)
        np.testing.assert_array_equal(batch.observation["observation"][row], frames)
        frames, *_ = env.step(action)
        np.testing.assert_array_equal(batch.next_observation["observation"][row], frames)
    assert batch.discount[39] > 0 and not np.array_equal(frames, env.reset(seed=0)[0])


def test_a_frameskip_that_is_asked_for_holds_on_a_noframeskip_id():
    env = game("PongNoFrameskip-v4", env_args={"frameskip": 1})
    _, info = env.reset(seed=0)
    assert env.step(0)[4]["episode_frame_number"] == info["episode_frame_number"] + 1


def test_an_evaluation_plays_its_games_side_by_side_as_it_would_one_by_one():
    agent = small("DQN", "ALE/Breakout-v5", **TINY)
    together = agent.evaluate(3, seed=5)
    alone = [agent.evaluate(1, seed=seed) for seed in (5, 6, 7)]
    assert run_of(agent).env_set.side_by_side(3) == 3
    assert together.lengths == tuple(each.lengths[0] for each in alone)
    assert together.returns == tuple(each.returns[0] for each in alone)
