"""Makes the small network that finds lettering over a picture, whatever the pack."""
