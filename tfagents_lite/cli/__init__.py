"""The command line: flags in, exit code out."""

from tfagents_lite.cli.main import main

__all__ = ["main"]
