"""Compares two versions of a script: runs each, pairs their functions, and gives the verdicts."""
