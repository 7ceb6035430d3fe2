"""Stores of experience. They live in variables, so they work inside a graph and outside one."""
