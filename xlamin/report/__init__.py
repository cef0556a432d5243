"""The draft, the page, and the bundle's other files."""
