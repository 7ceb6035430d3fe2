"""A robot arm learns to throw a ball into a hoop, by reward shaping."""
