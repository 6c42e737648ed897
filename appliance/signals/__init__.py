"""Lamps and buzzers."""
