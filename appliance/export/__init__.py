"""Copies of the record for others to read."""
