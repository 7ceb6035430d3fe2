"""Logged steps: record them, and read them from files, tables and arrays."""
