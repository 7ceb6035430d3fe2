"""Run folders, checkpoints, migrations, and what a stored file is trusted with."""
