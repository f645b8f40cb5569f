"""Comparisons of spamtree's back ends and peers. Run a script as ``python -m solvers.NAME``."""
