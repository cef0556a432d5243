"""Timing, profiling and statistics."""
