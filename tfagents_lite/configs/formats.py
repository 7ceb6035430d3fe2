"""The forms in which a policy can be exported."""

from typing import Literal

from tfagents_lite.configs.settings import Setting

Format = Literal["saved-model", "serving", "litert", "onnx"]


def check_format(name: str) -> Format:
    return Setting("format", Format, optional=False, default=None).read(name)
