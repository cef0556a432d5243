"""Turns a finding into edits to the user's source, and those into a patch that is verified on the user's script."""
