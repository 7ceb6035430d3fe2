"""Run `python eval.py --help` for the flags."""

import sys

from tfagents_lite.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
