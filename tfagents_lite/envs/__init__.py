"""Environments of every kind behind one batched interface, and the compiled ones.

Worker processes import `pools` and `worker`, so those and this file stay free of TensorFlow.
"""
