"""A unit's own recordings, brought into the record in bulk."""
