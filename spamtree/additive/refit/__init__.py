"""Smoothing splines on a chosen support, scored by their evidence."""
