"""A unit's figures, over one box or several."""
