"""The pipeline as a service: started at boot, watched by systemd, and logged."""
