"""Training and evaluation where there are several agents."""
