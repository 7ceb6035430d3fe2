"""PettingZoo's environments, in which several agents act."""
