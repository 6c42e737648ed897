"""Threads, their priorities and hand-overs, and ONNX Runtime sessions."""
