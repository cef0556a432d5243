"""Child processes with limits, and environments for other jax versions."""
