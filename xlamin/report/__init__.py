"""Writes what users read: the terminal's lines, the draft, the page, and the bundle's other files."""
