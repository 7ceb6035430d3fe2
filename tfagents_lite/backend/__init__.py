"""XLA, and every private name of another library that the toolkit relies on."""
