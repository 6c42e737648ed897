"""Explanations of a recorded exam, for review."""
