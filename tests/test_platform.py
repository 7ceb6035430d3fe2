import platform
import runpy
import sys

import pytest

from tests.support import ROOT

problem = runpy.run_path(str(ROOT / ".ci" / "check_platform.py"))["problem"]


@pytest.mark.parametrize(
    ("version", "system", "machine", "message"),
    [
        ((3, 12), "Darwin", "arm64", ""),
        ((3, 9), "Darwin", "arm64", "needs CPython 3.11 to 3.14"),
        ((3, 15), "Darwin", "arm64", "needs CPython 3.11 to 3.14"),
        ((3, 12), "Darwin", "x86_64", "Apple silicon"),
    ],
)
def test_set_up_names_what_tensorflow_lacks(monkeypatch, version, system, machine, message):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        patch.setattr(platform, "system", lambda: system)
        patch.setattr(platform, "machine", lambda: machine)
        found = problem()
    assert message in found and bool(found) == bool(message)
