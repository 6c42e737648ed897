"""A rendered exam with known ground truth. Whatever comes from it is SIMULATED."""
