"""Runs child processes under limits, and keeps environments for other jax versions."""
