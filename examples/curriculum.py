"""PPO learns to throw as a curriculum narrows the target: python examples/curriculum.py"""

import tfagents_lite as tfl


def main(steps: int = 1_000_000) -> dict[str, list[float]]:
    agent = tfl.PPO("ThrowingArm-v0")
    curriculum = tfl.Curriculum("threshold", start=4.5, end=0.5, factor=1.5, success_level=0.6)
    history = agent.fit(steps, callbacks=[curriculum]).history
    for row in zip(history["step"], history["threshold"], history["success_rate"], strict=True):
        print("step {:>9,.0f}  threshold {:.2f}  success rate {:.0%}".format(*row))
    return history


if __name__ == "__main__":
    main()
