"""The process behind `ProcessPool`: it answers requests on its standard streams."""

import io
import os
import pickle
import signal
import traceback
from typing import Any

import cloudpickle

from tfagents_lite.envs.pools import INFO_KEYS, LocalPool


def serve() -> None:
    # Signals reach the whole process group, and the trainer needs its workers while it saves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the environment prints must not land among the replies
    pool = None
    requests = io.BufferedReader(io.FileIO(0))
    while requests.peek(1):
        method, argument = pickle.load(requests)
        try:
            if method == "make":
                pool = LocalPool([make() for make in pickle.loads(argument)])
                reply = _pack((pool.observation_space, pool.action_space, pool.max_episode_steps))
            else:
                results = getattr(pool, method)(argument)
                reply = _pack({i: (*r[:-1], _needed(r[-1])) for i, r in results.items()})
        except Exception as error:
            reply = _pack_error(error)
        replies.write(reply)
        replies.flush()
    if pool is not None:
        pool.close()


def _needed(info: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in info.items() if key in INFO_KEYS}


def _pack(reply: object) -> bytes:
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


def _pack_error(error: Exception) -> bytes:
    trace = traceback.format_exc()
    error.add_note(f"In an environment worker:\n{trace}")
    try:
        packed = cloudpickle.dumps(error)
        pickle.loads(packed)
    except Exception:  # not every exception survives the trip
        packed = _pack(RuntimeError(trace))
    return packed


if __name__ == "__main__":
    serve()
