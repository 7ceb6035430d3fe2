"""Many runs: sweeps over seeds and settings, and their comparison. This needs no TensorFlow."""
