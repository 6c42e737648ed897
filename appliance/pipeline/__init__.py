"""Joins the stages with threads. `run`, `replay` and `demo` differ only in source and sinks."""
