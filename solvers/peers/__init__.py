"""Scripts that run another package, each in an environment of its own, through ``solvers.harness.Peers``."""
