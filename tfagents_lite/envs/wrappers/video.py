"""Film an environment into an MP4 or a GIF."""

import contextlib
import logging
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tfagents_lite.configs.base import Config
from tfagents_lite.core import files
from tfagents_lite.envs import lookup, making
from tfagents_lite.envs.games.game import Game
from tfagents_lite.errors import InputError, missing_extra

_FASTEST_GIF = 50  # frames a second; viewers slow down anything above
_PALETTE = f"fps=min(source_fps\\,{_FASTEST_GIF}),split[a][b];[a]palettegen[p];[b][p]paletteuse"
_EVEN_SIDES = "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # H.264 needs them
_FORMATS: dict[str, dict[str, Any]] = {
    ".mp4": {"codec": "libx264", "output_params": ["-vf", _EVEN_SIDES, "-f", "mp4"]},
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "output_params": ["-vf", _PALETTE, "-f", "gif"],
    },
}

_log = logging.getLogger(__name__)


def require_filmable(file: Path) -> None:
    if file.suffix.lower() not in _FORMATS:
        raise InputError(f"A video's name must end in .mp4 or .gif, got {file}.")
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"{file} cannot be written. Name a file in a folder that exists.")


@contextlib.contextmanager
def filming(name: str, config: Config, file: Path) -> Iterator[gym.Env]:
    """Make the environment `name`, so that each step it takes goes to `file`."""
    with _camera(name, config, file) as camera:
        yield Filmed(camera)


@contextlib.contextmanager
def filming_game(name: str, config: Config, file: Path) -> Iterator[Game]:
    with _camera(name, config, file) as camera:
        yield Game(camera.env, watch=camera.shoot)


class Camera:
    def __init__(self, env: Any, open_writer: Any):
        self.env, self._open_writer = env, open_writer
        self.writer: Any = None

    def shoot(self, frame: Any = None) -> None:
        try:
            frame = np.asarray(self.env.render() if frame is None else frame)
        except gym.error.DependencyNotInstalled as error:
            raise making.explain_missing("Rendering", error) from None
        if frame.ndim != 3 or frame.shape[2] < 3:
            raise InputError(f"render must give an RGB image, got shape {frame.shape}.")
        self.writer = self.writer or self._open_writer(frame.shape[1], frame.shape[0])
        self.writer.send(np.ascontiguousarray(frame[..., :3], np.uint8))


class Filmed(gym.Wrapper):
    def __init__(self, camera: Camera):
        super().__init__(camera.env)
        self._camera = camera

    def step(self, action: Any) -> Any:
        if self._camera.writer is None:
            self._camera.shoot()
        result = super().step(action)
        # An environment may show what follows from its last step.
        closing = getattr(self.unwrapped, "closing_frames", None) if any(result[2:4]) else None
        for frame in closing() if closing else [None]:
            self._camera.shoot(frame)
        return result


@contextlib.contextmanager
def _camera(name: str, config: Config, file: Path) -> Iterator[Camera]:
    try:
        import imageio_ffmpeg
    except ImportError:
        raise missing_extra("A video", "video") from None
    env = making.make_env(lookup.look_up(name), config, "rgb_array")
    with files.replacing(file) as scratch, contextlib.ExitStack() as stack:

        def open_writer(width: int, height: int) -> Generator[None, Any, None]:
            options: dict[str, Any] = {"macro_block_size": 1, "ffmpeg_log_level": "error"}
            options |= {"fps": env.metadata.get("render_fps", 30), **_FORMATS[file.suffix.lower()]}
            writer = imageio_ffmpeg.write_frames(os.fspath(scratch), (width, height), **options)
            next(writer)
            return stack.enter_context(contextlib.closing(writer))

        yield Camera(env, open_writer)
    _log.info("The first episode is in %s", file)
