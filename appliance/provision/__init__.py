"""Installs, updates, clones and retires a box that has no internet."""
