"""Holds the flows behind the commands and the public API, each in order on one page."""
