"""The SIMULATED benchmark that site trackers are compared on, and the baselines."""
