"""Turns a user's script, notebook, module or IR file into Programs."""
