"""The one search, its oracle, its checkpoint, and its passes."""
