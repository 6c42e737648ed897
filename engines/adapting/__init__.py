"""From a unit's own recordings to frames to label, and from its labels to a pack."""
