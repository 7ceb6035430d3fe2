"""Settings, presets and the names of agents. Nothing here imports TensorFlow."""
