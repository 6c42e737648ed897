"""Packs, the backend that runs them, and the decoding of their outputs."""
