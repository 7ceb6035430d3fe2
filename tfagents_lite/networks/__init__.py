"""Keras layers and models: encoders, networks, action heads and distributions."""
