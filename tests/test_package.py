import tfagents_lite as tfl
from tests.support import python


def test_every_public_name_resolves():
    assert all(callable(getattr(tfl, name)) for name in tfl.__all__)


def test_import_help_and_typos_do_not_import_tensorflow():
    script = """
import sys, contextlib
from tfagents_lite.cli import main
with contextlib.suppress(SystemExit):
    main(["train", "ppo", "--help"])
codes = [main(["train", "--stepz", "1"]), main(["train", "--env", "CartPol"]), main(["eval", "x"])]
print(codes, "tensorflow" in sys.modules)
"""
    output = python("-c", script).stdout
    assert "--rollout-steps" in output
    assert output.endswith("[2, 2, 2] False\n")
