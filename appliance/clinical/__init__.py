"""Anatomy, lesion labels, protocols, histology and case identity, and the words for them."""
