"""The immutable Program and Comparison: parse, print, edit, size."""
