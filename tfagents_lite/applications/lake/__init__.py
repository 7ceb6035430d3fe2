"""RandomLake-v0, a reference task for imitation and search."""
