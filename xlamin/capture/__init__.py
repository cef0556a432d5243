"""A user's script, notebook, module or IR file → Programs."""
