"""Judges two programs: whether their values and derivatives agree, and what each costs."""
