"""A stranger's run folder cannot make us act."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tests.support import Counting, uncompiled

HELPERS = """
import gymnasium
from tests.support import Counting

def touch(path="marker"):
    open(path, "w").close()

def make():
    return Counting()

def declared() -> gymnasium.Env:
    return Counting()
"""


def test_only_a_function_that_is_known_to_make_an_environment_is_called(tmp_path, monkeypatch):
    (tmp_path / "trusted_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    uncompiled("DQN", Counting).save("run")
    config = json.loads((file := tmp_path / "run" / "config.json").read_text())

    def loaded(function, **given):
        file.write_text(json.dumps(config | {"env": f"trusted_helpers:{function}"}))
        return tfl.load("run", **given)

    for function in ("touch", "make"):
        with pytest.raises(tfl.InputError, match="a function named in a run folder is not called"):
            loaded(function).evaluate(1)
    assert not (tmp_path / "marker").exists()
    assert loaded("declared").evaluate(1).mean_return == 3
    loaded("make", env="trusted_helpers:make")  # named once by the user, and known from then on
    assert loaded("make").evaluate(1).mean_return == 3


@pytest.mark.parametrize(
    "act",
    [
        lambda file: tf.io.write_file(file, ""),
        lambda file: tf.print("", output_stream=f"file://{file}"),
        lambda file: tf.while_loop(lambda i: i < 1, lambda i: [saving(file) + i], [0]),
    ],
)
def test_a_policy_that_reaches_outside_itself_is_not_played(tmp_path, act):
    real = uncompiled("DQN", Counting).export(tmp_path / "real")

    @tf.function(input_signature=[tf.TensorSpec([None, 1], name="observation")], autograph=False)
    def serve(observation):
        act(str(tmp_path / "marker"))
        return {"action": tf.zeros(tf.shape(observation)[:1], tf.int64)}

    tf.saved_model.save(tf.Module(), str(forged := tmp_path / "forged"), signatures=serve)
    shutil.copytree(real / "assets.extra", forged / "assets.extra")
    with pytest.raises(tfl.InputError, match="could reach outside"):
        tfl.load_policy(forged)
    with pytest.raises(tf.errors.InvalidArgumentError, match="observation must be finite"):
        tfl.load_policy(real).signatures["serving_default"](observation=tf.fill((1, 1), np.nan))


def saving(file):
    tf.raw_ops.SaveV2(prefix=file, tensor_names=["x"], shape_and_slices=[""], tensors=[1])
    return 1
