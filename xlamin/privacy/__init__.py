"""Decides what may be posted. All of a fault is private, unless it is structure or stands in somebody's source."""
