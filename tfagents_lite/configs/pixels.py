"""The settings for learning from images, and for Atari games."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tfagents_lite.configs.settings import setting

FRAME_SETTINGS = ("frame_size", "grayscale", "frame_stack", "frame_difference")
ATARI_SETTINGS = ("frame_skip", "noop_max", "sticky_actions", "fire_reset")

GRID_CNNS = ("grid", "board")  # for a few cells of any dtype, and not for pictures


@dataclass(frozen=True, kw_only=True)
class PixelSettings:
    """For an Atari game, a run records what each none stood for."""

    TITLE = "images and Atari"

    frame_size: Sequence[int] | None = setting(
        None,
        "Resize images to this height and width. Atari's default is 84 84.",
        at_least=1,
        at_most=1_024,
    )
    grayscale: bool | None = setting(None, "Turn images grey. For Atari it is on by default.")
    frame_stack: int | None = setting(
        None,
        "Show the policy this many of the latest observations. Atari's default is 4.",
        at_least=1,
        at_most=32,
    )
    stack_images_only: bool = setting(
        False, "In a Dict observation, stack the images and no other entry."
    )
    frame_difference: bool = setting(
        False, "Give the network each stacked frame's change from the one before."
    )
    center_frames: bool = setting(
        False, "Subtract the mean frame and divide by 32, in place of dividing by 255."
    )
    cnn: Literal["nature", "two-layer", "small", "deep", "wide", "grid", "board"] | None = setting(
        None,
        "The convolutional network for images or grids. By default it is chosen by the image's "
        "size.",
    )
    categories: Sequence[str] | None = setting(
        None,
        "Entries of the observation whose integers are category numbers. By default, grids of a "
        "few values are.",
    )

    frame_skip: int | None = setting(
        None, "Atari frames in each step. By default it is 4.", at_least=1, at_most=1_000
    )
    noop_max: int | None = setting(
        None,
        "Start an Atari game with a random number of idle frames, fewer than this. By default it "
        "is 30.",
        at_least=0,
    )
    sticky_actions: float | None = setting(
        None,
        "Probability that an Atari frame repeats the last action. By default the environment's id "
        "sets it.",
        at_least=0,
        at_most=1,
    )
    fire_reset: bool | None = setting(
        None, "Press FIRE as an Atari game begins and after each lost life. By default it is on."
    )
    clip_rewards: bool | None = setting(
        None,
        "Learn from rewards clipped to [-1, 1], which is Atari's default. Scores are never "
        "clipped.",
    )
    end_on_life_loss: bool = setting(
        False, "Learn as if losing a life (info['lives']) ended the episode. The game goes on."
    )

    @property
    def frames_observed(self) -> int | None:
        """How many frames an observation holds: differences need one more than they give."""
        return (self.frame_stack or 1) + 1 if self.frame_difference else self.frame_stack
