"""Complete systems, built on the toolkit as a user's package would be."""
