"""From data sets on disk to labelled pictures, ready for the network."""
