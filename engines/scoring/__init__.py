"""Scores packs on labelled video, through the whole pipeline. It needs no training library."""
