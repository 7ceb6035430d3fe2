"""Complete systems, each with its own environment, agent, data reader and plots."""
