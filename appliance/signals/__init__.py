"""Lamps, buzzers and pedals."""
