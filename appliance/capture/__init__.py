"""From a video source to the masked picture."""
