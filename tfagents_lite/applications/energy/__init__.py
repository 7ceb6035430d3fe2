"""District energy control: a simulator of buildings with stores, and a planner that runs them."""
