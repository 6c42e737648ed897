"""The networks, their losses, and the one training loop."""
