"""Measures a pack on held-out real frames, and writes down what was found."""
