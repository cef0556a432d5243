"""Holds the click commands and their rich output, and no logic.

Heavy imports wait until a command runs, so that --help answers at once.
"""

from xlamin.cli.main import main

__all__ = ["main"]
