"""Characterisation tasks: a classifier that explains itself, added to a pack."""
