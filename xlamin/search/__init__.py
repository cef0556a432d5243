"""Holds the search that reduces a Program, what it asks of each candidate, its checkpoint, and its passes."""
