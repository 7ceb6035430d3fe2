import os
import signal

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import tensorflow as tf
from hypothesis import settings

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
tf.config.threading.set_intra_op_parallelism_threads(1)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")
