"""`Agent`, and one file for each algorithm."""
