"""Run `python train.py --help` for the flags."""

import sys

from tfagents_lite.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
