"""From observation to action: the live Keras model, and its SavedModel."""
