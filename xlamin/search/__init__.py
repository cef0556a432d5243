"""The one search, what it asks of each candidate, its checkpoint, and its passes."""
