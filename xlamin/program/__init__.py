"""Holds the immutable Program and Comparison, and the code that parses, prints, edits and sizes them."""
