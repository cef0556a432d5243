"""Explains a repro: the culprit pass, the hot kernels, a workaround, and the versions that have the fault."""
