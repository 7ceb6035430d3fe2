"""One job in Rejax, on gymnax's compiled environments. See `environments.start`."""

import json
import sys
import time

import jax
import rejax


def main(job: dict) -> None:
    steps, key = job["steps"], jax.random.PRNGKey(job["seed"])
    algorithm = getattr(rejax, job["agent"].upper()).create(
        env=job["env"],
        total_timesteps=steps,
        eval_freq=job.get("eval_every", steps),
        skip_initial_evaluation=True,
        **job["settings"],
    )
    if "eval_every" in job:

        def evaluate(algorithm, state, key):
            act, limit = algorithm.make_act(state), algorithm.env_params.max_steps_in_episode
            _, returns = rejax.evaluate.evaluate(
                act, key, algorithm.env, algorithm.env_params, 10, limit
            )
            jax.debug.callback(lambda x: print("eval", x, flush=True), returns.mean())

        jax.block_until_ready(jax.jit(algorithm.replace(eval_callback=evaluate).train)(key))
        return
    train = jax.jit(algorithm.replace(eval_callback=lambda *_: None).train).lower(key).compile()
    start = time.perf_counter()
    state, _ = jax.block_until_ready(train(key))
    print((int(state.global_step) - job["warm_up"]) / (time.perf_counter() - start))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
