"""Which axes of a Program are tied to each other, and how to give them another length."""
