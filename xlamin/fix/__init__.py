"""A finding → edits to the user's source → a patch that was verified on the user's own script."""
