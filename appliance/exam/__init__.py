"""The pure core: observations in, views and events out. No clock, no I/O."""
