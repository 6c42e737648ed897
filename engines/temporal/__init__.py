"""Temporal attention: its network, the clips that teach it, and its comparison with smoothing."""
