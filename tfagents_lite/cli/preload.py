"""What a sweep's trials share, imported once by the process that they are forked from.

Nothing here may run a TensorFlow operation, since a fork would lose the threads that it starts.
"""

import importlib
import signal

from tfagents_lite.cli import process

process.set_up()
process.import_tensorflow()
process.agent_class("ppo")
importlib.import_module("matplotlib.figure")
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it must outlast the trials while they save
