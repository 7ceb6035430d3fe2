"""Training in a loop that the caller owns."""
