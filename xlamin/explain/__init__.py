"""The culprit pass, the hot kernels, a workaround, and the versions."""
