"""Biopsy slide triage, after Park et al. 2021. Whole slides need the `slides` extra."""
