"""The one training loop, and all around it: evaluation, logs, checkpoints, the run folder."""
