"""The parts of solvers.compare_solvers."""
