"""Holds what runs inside a worker.

It is started by path and needs only jax and numpy, so any jax version can host it.
"""
