"""What the endoscopist sees: drawing, the monitor and the annotated video."""
