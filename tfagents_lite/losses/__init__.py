"""Losses and returns, as pure functions with one result for each sample.

Where an episode terminates its discount is 0; no function here takes a done flag for that.
"""
