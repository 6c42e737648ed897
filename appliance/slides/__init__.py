"""Biopsy slide triage, after Park et al. 2021. It needs the `slides` extra."""
