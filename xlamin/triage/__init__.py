"""Finds which function has which symptom, says why a function compiled again, and reads compile logs."""
