"""Defines how hard a symptom is looked for. Every comparison names an effort, so few modules may import this one."""

from enum import Enum


class Effort(Enum):
    QUICK = "quick"  # the warm worker
    FRESH = "fresh"  # one new process
    FINAL = "final"  # the rendered repro.py, in several default processes
