"""Checks a box, and fits it to its processor and its capture card."""
