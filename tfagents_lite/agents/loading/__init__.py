"""Open a stored run or policy, of any format, and start from another run."""
