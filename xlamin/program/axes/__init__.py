"""Finds which axes of a Program are tied to each other, and gives them another length."""
