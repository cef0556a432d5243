"""Writes a Comparison as Python.

Workers run the same text that a maintainer gets, so what is measured is what is sent.
"""
